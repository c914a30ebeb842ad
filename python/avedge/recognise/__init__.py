"""From sound and frames to events, for any kind of model: live, on a recording, or on a clip."""
