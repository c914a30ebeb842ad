"""The largest inputs that avedge takes. Recordings for `run` may have any length."""

MAX_CLIP_S = 30.0
MAX_CLIP_FRAMES = 7_500  # a clip of the full length at 240 frames a second
MAX_FRAME_SIDE_PX = 8_192

MIN_SAMPLE_RATE = 4_000
MAX_SAMPLE_RATE = 384_000
MAX_CHANNELS = 32

MAX_COMMANDS = 200
MAX_CLIPS = 20_000
MAX_TAKES = 2_500  # to learn commands from: each is compared with every other
MAX_LIST_BYTES = 20_000_000
MAX_FOLDER_ENTRIES = 200_000
MAX_RULE_FILE_BYTES = 200_000
MAX_TYPED_CHARACTERS = 200
MAX_TYPED_S = 5.5

MAX_WAKE_WINDOW_S = 600.0
