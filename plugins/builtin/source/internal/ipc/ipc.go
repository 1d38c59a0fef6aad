// Package ipc reads Arrow's IPC files and streams: any rows of any column, from only the bytes that hold them.
//
// arrow-go's reader takes a record batch whole, with all its columns, and allocates by lengths that it has not
// checked, so that one damaged byte can end the process.
package ipc

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// MaxNesting is the depth to which fields may be nested.
const MaxNesting = 64

var errDamaged = errors.New("it is damaged")

// failure is what this package panics with. Nearly every line here may meet damage, and guard returns it.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func require(sound bool, otherwise string) {
	if !sound {
		must(fmt.Errorf("%w: %s", errDamaged, otherwise))
	}
}

// guard is deferred by each exported function that parses.
func guard(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.error
	case runtime.Error:
		*err = fmt.Errorf("%w: its metadata points to something that is not there", errDamaged)
	default:
		panic(cause)
	}
}

// UseMapped calls f, which may read mapped columns. It returns an error if their file has been cut short since.
func UseMapped(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = op.Fatal(fmt.Errorf("its disk has failed, or %w", storage.ErrChanged))
		default:
			panic(cause)
		}
	}()
	return f()
}
