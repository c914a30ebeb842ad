"""The parts of advice on devices that differ between systems."""

import sys

_PRIVACY = {"darwin": "System Settings > Privacy & Security", "win32": "Settings > Privacy & security"}.get(
    sys.platform
)

MIXER = "the sound settings" if _PRIVACY else "alsamixer"
# Without permission, a microphone there opens and gives zeros.
MICROPHONE_PERMISSION = f"this program's permission under {_PRIVACY} > Microphone, " if _PRIVACY else ""
CAMERA_PERMISSION = (
    f"allow it when asked, or for this terminal under {_PRIVACY} > Camera"
    if _PRIVACY
    else "see that this user is in the group video"
)
