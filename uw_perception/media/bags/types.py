"""Message types for rosbags: a bag's own, or the standard ones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from uw_perception.media.bags.definitions import DEFINITIONS


@dataclass(frozen=True)
class Channel:
    topic: str
    type: str  # as ROS 2 spells it
    definition: str  # .msg or IDL text, if the bag has it
    encoding: str  # "cdr", "ros1" or something that is not ROS


@cache
def standard_types() -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_typestore(Stores.ROS2_JAZZY).fielddefs)
    for name, fields in DEFINITIONS.items():
        store.register(get_types_from_msg("\n".join(fields), name))
    return store


@cache
def types_of(channel: Channel) -> Typestore:
    """A store for this channel alone, so that an odd definition elsewhere in the bag does no harm."""
    if not channel.definition.strip():
        return standard_types()
    store, idl = get_typestore(Stores.EMPTY), "=" * 80 + "\nIDL: "
    if idl in channel.definition:
        parts = [get_types_from_idl(part.partition("\n")[2]) for part in channel.definition.split(idl)[1:]]
        own = {name: fields for part in parts for name, fields in part.items()}
    else:
        own = get_types_from_msg(channel.definition, channel.type)
    store.register({name: fields for name, fields in standard_types().fielddefs.items() if name not in own} | own)
    return store
