package augment

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// timmConfig is what one of timm's auto_augment strings says.
type timmConfig struct {
	deviation float64 // of each magnitude; infinity draws it evenly from 0 up
	limit     float64 // on a magnitude

	// AutoAugment has a table, and a kind of Posterize that stands for the table's.
	learned   [][]learned
	posterize string

	// The others pick from names, and AugMix has a mixture with a width.
	names             []string
	weights           []float64
	count             int
	chance, magnitude float64
	mixture           mixture
}

var timmTables = map[string]struct{ table, posterize string }{
	"original": {"imagenet", "PosterizeOriginal"}, "originalr": {"imagenet", "PosterizeIncreasing"},
	"v0": {"v0", "Posterize"}, "v0r": {"v0", "PosterizeIncreasing"}, "3a": {"3a", ""},
}

var (
	timmMoves      = []string{"Rotate", "ShearX", "ShearY", "TranslateXRel", "TranslateYRel", "AutoContrast", "Equalize"}
	timmLevelled   = []string{"Posterize", "Solarize", "Color", "Contrast", "Brightness", "Sharpness"}
	timmIncreasing = []string{"PosterizeIncreasing", "SolarizeIncreasing", "ColorIncreasing", "ContrastIncreasing", "BrightnessIncreasing", "SharpnessIncreasing"}
	timmOthers     = []string{"Invert", "SolarizeAdd"}
	timmThree      = []string{"SolarizeIncreasing", "Desaturate", "GaussianBlur"}
)

// timmSets has the sections that name other operations for RandAugment.
var timmSets = map[string]struct {
	names   []string
	weights []float64
}{
	"t3a": {timmThree, nil},
	"t3aw": {
		slices.Concat(timmThree, timmMoves[:3], timmMoves[5:], timmIncreasing[2:], []string{"PosterizeIncreasing", "Invert"}),
		slices.Concat([]float64{6, 6, 6, 3, 2, 2}, slices.Repeat([]float64{1}, 8)),
	},
	"tweights": {
		slices.Concat(timmMoves, timmIncreasing, timmOthers),
		[]float64{60, 40, 40, 20, 20, 5, 1, 1, 1, 5, 1, 1, 5, 1, 1},
	},
}

// timmSections holds the numbers that a kind of string may set, with their defaults.
type timmSections map[string]float64

// timmRanges says which numbers each section takes.
var timmRanges = map[string]struct {
	low, high float64
	whole     bool
}{
	"m": {0, 1000, true}, "mmax": {0, 1000, true}, "mstd": {0, math.MaxFloat64, false}, "inc": {0, 1, true}, "p": {0, 1, false},
	"n": {0, mostOperations, true}, "w": {1, mostOperations, true}, "d": {0, mostOperations, true}, "a": {1e-6, 1e6, false}, "b": {0, 1, true},
}

func (s timmSections) read(parts []string) error {
	for _, part := range parts {
		number := strings.TrimLeft(part, "abcdefghijklmnopqrstuvwxyz")
		key := strings.TrimSuffix(part, number)
		if _, ok := s[key]; !ok {
			return fmt.Errorf("has an %w", op.Unknown("section", key, slices.Sorted(maps.Keys(s))))
		}
		x, err := strconv.ParseFloat(number, 64)
		r := timmRanges[key]
		if err != nil || math.IsNaN(x) || x < r.low || x > r.high {
			return fmt.Errorf("has the section %q, but %s takes a number from %g to %.4g", part, key, r.low, r.high)
		}
		if r.whole && x != math.Trunc(x) {
			return fmt.Errorf("has the section %q, but %s takes a whole number", part, key)
		}
		s[key] = x
	}
	return nil
}

// parseTimmConfig returns an error whose text follows the parameter's name.
func parseTimmConfig(text string) (timmConfig, error) {
	parts := strings.Split(text, "-")
	switch parts[0] {
	case "rand":
		return parseTimmRand(parts[1:])
	case "augmix":
		// The section b picks a way to compute the same blend.
		s := timmSections{"m": 3, "mstd": math.Inf(1), "w": 3, "d": 0, "a": 1, "b": 0}
		err := s.read(parts[1:])
		return timmConfig{
			deviation: s["mstd"], limit: 10, names: slices.Concat(timmMoves, timmIncreasing), chance: 1, magnitude: s["m"],
			mixture: mixture{width: int(s["w"]), depth: int(s["d"]), alpha: s["a"]},
		}, err
	}
	kind, ok := timmTables[parts[0]]
	if !ok {
		return timmConfig{}, fmt.Errorf("starts with an %w", op.Unknown("policy", parts[0], append(slices.Sorted(maps.Keys(timmTables)), "rand", "augmix")))
	}
	s := timmSections{"mstd": 0}
	err := s.read(parts[1:])
	return timmConfig{deviation: s["mstd"], limit: 10, learned: learnedPolicies[kind.table], posterize: kind.posterize}, err
}

func parseTimmRand(parts []string) (timmConfig, error) {
	var c timmConfig
	parts = slices.DeleteFunc(parts, func(part string) bool {
		set, ok := timmSets[part]
		if ok && c.names == nil {
			c.names, c.weights = set.names, set.weights
		}
		return ok
	})
	s := timmSections{"m": 10, "mstd": 0, "mmax": 0, "inc": 0, "n": 2, "p": 0.5}
	err := s.read(parts)
	c.magnitude, c.deviation, c.limit, c.count, c.chance = s["m"], s["mstd"], s["mmax"], int(s["n"]), s["p"]
	if c.deviation > 100 {
		c.deviation = math.Inf(1)
	}
	if c.limit == 0 {
		c.limit = 10
	}
	switch {
	case c.names != nil:
	case s["inc"] == 1:
		c.names = slices.Concat(timmMoves, timmIncreasing, timmOthers)
	default:
		c.names = slices.Concat(timmMoves, timmLevelled, timmOthers)
	}
	return c, err
}
