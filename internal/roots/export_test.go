package roots

// Lift undoes Restrict, which only a test may.
func Lift() { restriction.Store(nil) }
