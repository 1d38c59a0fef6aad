// Package advice says what to write in place of an operator that does not exist.
package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Counterpart is a name that another library has, and what does its job here.
type Counterpart struct{ Name, Advice string }

// Counterparts lists the names for which the nearest spelling would be no help, or the wrong
// step: the one nearest to a vertical flip flips horizontally.
func Counterparts() []Counterpart {
	const automatic = "leave it out, as the engine does this by itself"
	return []Counterpart{
		{"cache", automatic},
		{"prefetch", automatic},
		{"shard", "leave it out, as each rank gets its share by its rank and the world size"},
		{"image.compose", "list the steps one after another"},
		{"image.convert_image_dtype", "use image.to_float"},
		{"image.pil_to_tensor", "use image.channels_first"},
		{"image.random_horizontal_flip", "use image.random_flip"},
		{"image.random_vertical_flip", "use image.random_flip with the direction vertical"},
		{"image.to_dtype", "use image.to_float"},
		{"image.to_image", "use image.channels_first"},
		{"image.to_tensor", "use image.to_float and then image.channels_first"},
	}
}

// UnknownOperator is the error for an operator's name that is not among valid.
func UnknownOperator(name string, valid []string) error {
	for _, c := range Counterparts() {
		_, short, _ := strings.Cut(c.Name, ".")
		if fold(name) == fold(c.Name) || short != "" && fold(name) == fold(short) {
			return fmt.Errorf("unknown operator %q; %s", name, c.Advice)
		}
	}
	err := op.Unknown("operator", name, valid)
	if strings.HasSuffix(err.Error(), "?") {
		return err
	}
	prefix, _, dotted := strings.Cut(name, ".")
	if dotted && !slices.ContainsFunc(valid, func(v string) bool { return strings.HasPrefix(v, prefix+".") }) {
		return fmt.Errorf("%w; the document's `plugins` has none named %q", err, prefix)
	}
	return fmt.Errorf("%w; `cedar-engine ops` lists the built-in ones, and a plugin or a Python function can add it", err)
}

// fold makes ToTensor and to_tensor the same.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
