// Command go-cutout is a plugin that builds as a subprocess or as a Wasm module.
package main

import cedar "github.com/cedar-engine/cedar-engine/sdk/go"

var plugin = cedar.New(
	cedar.Map("cutout", cutout, cedar.Options{Doc: "Blanks a random square.", SameShape: true}),
)

type params struct {
	Size int `default:"32" min:"1" doc:"Side of the square, in pixels."`
}

func cutout(image *cedar.Image, p *params, rng *cedar.Rand) error {
	x, y := rng.Below(image.Width), rng.Below(image.Height)
	image.FillRect(x, y, p.Size, p.Size, 0)
	return nil
}

func main() { plugin.Serve() }
