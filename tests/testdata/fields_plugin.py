"""The operators of sdk/testdata/fields.yaml, and some that move pixels."""

from cedar_engine.plugin_sdk import Warp, sample_filter, serve, transform, warp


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


@warp
def rotate(size, rng, degrees: list[float]):
    return Warp(size).rotate(rng.uniform(*degrees))


@warp(deterministic=True)
def tour(size):
    moved = Warp(size).translate(2, -1).scale(0.5, -1).shear(-1, 1).resize(24, 8).crop(4, 2, 20, 9)
    return moved.then([[1, 0, 0], [0, 1, 0], [0.001, 0, 1]])


@transform(field="image", moves_pixels=True)
def reverse_pixels(image):
    return image[::-1, ::-1, ::-1]


if __name__ == "__main__":
    serve(sign, untitled, lift, halve, rotate, tour, reverse_pixels)
