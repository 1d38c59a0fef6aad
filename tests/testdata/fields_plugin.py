"""The operators of sdk/testdata/fields.yaml, and one that moves boxes."""

from cedar_engine.plugin_sdk import sample_filter, serve, transform


@transform(
    reads=["text"],
    optional=["title", "author"],
    writes=["text", "title", "length"],
    deterministic=True,
)
def sign(fields):
    fields["text"] += fields.get("author", "")
    if "title" in fields:
        fields["title"] = fields["title"].upper()
    return fields | {"length": len(fields["text"])}


@sample_filter(optional=["title"], deterministic=True)
def untitled(fields):
    return "title" not in fields


@transform
def lift(sample):
    return sample


@transform(reads=["image"], optional=["boxes"], writes=["image", "boxes"])
def halve(fields):
    fields["image"] = fields["image"][::2, ::2]
    if "boxes" in fields:
        fields["boxes"] = fields["boxes"] / 2
    return fields


if __name__ == "__main__":
    serve(sign, untitled, lift, halve)
