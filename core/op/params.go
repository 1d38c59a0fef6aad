package op

// Params are checked parameter values by name. A getter returns the zero value for an absent one.
type Params map[string]any

// Has reports whether the parameter was given or has a default.
func (p Params) Has(name string) bool { return p[name] != nil }

// Bool returns a Bool parameter.
func (p Params) Bool(name string) bool { return get[bool](p, name) }

// Int returns an Int parameter.
func (p Params) Int(name string) int { return int(get[int64](p, name)) }

// Float returns a Float parameter.
func (p Params) Float(name string) float64 { return get[float64](p, name) }

// String returns a String or Path parameter.
func (p Params) String(name string) string { return get[string](p, name) }

// Ints returns an Ints parameter.
func (p Params) Ints(name string) []int {
	var ints []int
	for _, n := range get[[]int64](p, name) {
		ints = append(ints, int(n))
	}
	return ints
}

// Floats returns a Floats parameter.
func (p Params) Floats(name string) []float64 { return get[[]float64](p, name) }

// Strings returns a Strings or Paths parameter.
func (p Params) Strings(name string) []string { return get[[]string](p, name) }

func get[T any](p Params, name string) T {
	v, _ := p[name].(T)
	return v
}
