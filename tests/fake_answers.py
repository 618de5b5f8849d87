"""What the fake judge says where a test does not: arbitrary, but the same each time."""

import hashlib
import zlib
from collections import Counter


def fitting(schema, seed, name="text"):
    """A value that fits a schema and differs with the seed."""
    number = zlib.crc32(f"{seed}/{name}".encode())
    if "enum" in schema:
        return schema["enum"][number % len(schema["enum"])]
    match schema.get("type"):
        case "object":
            return {key: fitting(part, number, key) for key, part in schema["properties"].items()}
        case "array":
            count = max(schema.get("minItems", 0), min(4, schema.get("maxItems", 4)))
            return [fitting(schema["items"], f"{number}/{n}", name) for n in range(count)]
        case "boolean":
            return bool(number >> 8 & 1)
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "string":
            return f"The {name} {number:08x} holds.".ljust(schema.get("minLength", 0), ".")
    return None


def choose_by_content(call, question, choices):
    """The same for every sample, whichever other questions are asked with it."""
    material = call.text.partition("<question ")[0]
    return choices[hashlib.sha1(f"{material}{question}".encode()).digest()[0] % len(choices)]


def embed_by_words(text):
    """Texts that share words get near vectors."""
    counts = Counter(zlib.crc32(word.encode()) % 31 for word in text.lower().split())
    return [0.01, *(float(counts[slot]) for slot in range(31))]
