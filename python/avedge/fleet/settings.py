"""The settings that a board is sent, with the files that they name."""

import tomllib
from dataclasses import fields
from pathlib import Path

from avedge.errors import SettingError
from avedge.fleet.board.layout import SETTINGS
from avedge.fleet.ssh import Host
from avedge.live.settings import INCLUDE, MqttSettings, read_settings


def settings_files(config: Path | None, host: Host) -> dict[str, Path]:
    """By their names on the board. A folder holds `HOST.toml`, or else `avedge.toml`; with neither, none is sent."""
    if config and config.is_dir():
        if not any(config.glob("*.toml")):
            raise SettingError(f"{config}: holds no settings; add HOST.toml for each board, or avedge.toml for all")
        config = next(filter(Path.is_file, [config / f"{host.name}.toml", config / SETTINGS.name]), None)
    if config is None:
        return {}
    read_settings(config)
    table = tomllib.loads(config.read_text("utf-8-sig"))
    if INCLUDE in table:
        raise SettingError(f"{config}: {INCLUDE} cannot be deployed; put the settings in one file")
    files = {str(SETTINGS): config}
    mqtt = table["mqtt"] if isinstance(table.get("mqtt"), dict) else {}
    for setting in (each.name for each in fields(MqttSettings) if each.name.endswith("_file")):
        if (name := mqtt.get(setting)) and not name.startswith("/"):  # an absolute path is the board's own
            if ".." in Path(name).parts or Path(name).anchor or not (config.parent / name).is_file():
                raise SettingError(f"{config}: mqtt.{setting} must be a file beside it, or a full path on the board")
            files[str(SETTINGS.parent / Path(name).as_posix())] = config.parent / name
    return files
