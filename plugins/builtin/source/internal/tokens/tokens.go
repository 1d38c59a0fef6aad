// Package tokens is the source of windows into files of token ids.
package tokens

import (
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

const field = "tokens"

// options are the parameters that shape an index.
type options struct {
	Length, Stride, Offset int64
	DType                  record.DType
}

// content is what a scan learns of one file.
type content struct {
	DType  record.DType `json:"dtype"`
	Tokens int64        `json:"tokens"`
}

// Source reads windows of token files.
func Source() op.Source {
	spec := op.Spec{
		Name: "tokens", Kind: op.Reader,
		Doc: "Reads windows of token ids from raw or .npy files. No window spans two files, and a file's short tail is left out.",
		Params: append(shards.Params(
			op.Param{Name: "length", Type: op.Int, Required: true, Min: new(1.0), Max: new(float64(find.MaxSample / 8)), Doc: "Tokens in a window."},
			op.Param{
				Name: "stride", Type: op.Int, Min: new(1.0), Max: new(float64(1 << 40)),
				Doc: "Tokens from one window's start to the next's. The default is the length.",
			},
			op.Param{
				Name: "dtype", Type: op.String, Choices: []string{"uint8", "uint16", "int16", "uint32", "int32", "int64"},
				Doc: "The little-endian type of a raw file's tokens. A .npy file states its own.",
			},
			op.Param{Name: "offset", Type: op.Int, Default: 0, Min: new(0.0), Doc: "Bytes of header to pass over in a raw file."},
		), op.Param{
			Name: "skip_short", Type: op.Bool, Default: false, InData: true,
			Doc: "Pass over files that are shorter than one window, as where each holds one document, rather than fail.",
		}),
		Writes: []op.Port{{Field: field, Type: record.TensorType(record.Int64, record.Tokens, record.AnyDim)}},
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		o := options{Length: int64(p.Int("length")), Stride: int64(p.Int("stride")), Offset: int64(p.Int("offset"))}
		if o.Stride == 0 {
			o.Stride = o.Length
		}
		_ = o.DType.UnmarshalText([]byte(p.String("dtype"))) // It is one of the choices, or absent.
		format := shards.Format{
			Name: spec.Name, Options: []any{o}, Revision: 1, Extensions: []string{"bin", "npy"}, Scan: o.scan,
			// Neighbouring windows are parts of one document, and may overlap.
			BySample: true,
			// Raw tokens may start with any bytes.
			Unpacked: func(name string, _ []byte) bool {
				return find.UnpackedName(name) == name && !find.HasExtension(name, []string{"npz"})
			},
		}
		if !p.Bool("skip_short") {
			format.Review = o.checkLengths
		}
		return shards.Open(ctx, format, p, env, o.open)
	}}
}

func (o options) scan(s *shards.Scan) (any, error) {
	header, err := readNPY(s.In)
	if err != nil {
		return nil, err
	}
	start, dtype := o.Offset, o.DType
	if header != nil {
		start, dtype = s.In.Offset(), header.dtype
	} else if dtype == 0 {
		return nil, errors.New("it is not a .npy file, so give its tokens' `dtype`, such as uint16")
	}
	if err := s.In.Drain(); err != nil {
		return nil, err
	}
	size, width := s.In.Offset()-start, int64(dtype.Size())
	switch {
	case header != nil && size != header.count*width:
		return nil, fmt.Errorf("its header promises %d bytes of tokens, but it has %d; it may be cut short", header.count*width, size)
	case size < 0:
		return nil, fmt.Errorf("it has %d bytes, fewer than the `offset` of %d", s.In.Offset(), start)
	case size%width != 0:
		return nil, fmt.Errorf("its %d bytes are no whole number of %s; check `dtype` and `offset`, and that it is not cut short", size, dtype)
	case size/width >= o.Length:
		s.AddStride(index.Stride{Start: start, Step: o.Stride * width, Length: o.Length * width}, (size/width-o.Length)/o.Stride+1)
	}
	return content{dtype, size / width}, nil
}

// checkLengths refuses the files that have tokens, but too few to give a sample.
func (o options) checkLengths(set *shards.Set) error {
	short, longest, most := 0, 0, int64(0)
	err := shards.EachMeta(set, func(i int, file content) error {
		if file.Tokens == 0 || file.Tokens >= o.Length {
			return nil
		}
		short++
		if file.Tokens > most {
			longest, most = i, file.Tokens
		}
		return nil
	})
	if err != nil || short == 0 {
		return err
	}
	problem := fmt.Sprintf("%s has %d tokens, too few for one window of `length` %d", set.Listing().Location(longest), most, o.Length)
	if files := set.Listing().Len(); files > 1 {
		problem = fmt.Sprintf("%d of %d files give no sample, since no window spans two files: %s", short, files, problem)
	}
	return errors.New(problem + "; lower `length`, join short files into one, or pass over them with `skip_short` or `exclude`")
}

func (o options) open(set *shards.Set) (op.Dataset, error) {
	var dtypes []record.DType
	err := shards.EachMeta(set, func(_ int, file content) error {
		dtypes = append(dtypes, file.DType)
		return nil
	})
	if err != nil {
		return nil, err
	}
	schema := record.Schema{}.With(field, record.TensorType(record.Int64, record.Tokens, int(o.Length)))
	return set.Records(schema, func(_ context.Context, want func(string) bool) shards.Decoder {
		return func(r shards.Record, c *op.Chunk, it *op.Item) error {
			if want(field) {
				v := c.Tensor(record.Int64, record.Tokens, record.Dims(int(o.Length)))
				widen(record.Elements[int64](v), record.Value{DType: dtypes[r.File], Data: r.Data})
				it.Set(field, v)
			}
			return nil
		}
	}), nil
}

// widen relies on a record starting a whole number of tokens into an aligned buffer.
func widen(out []int64, in record.Value) {
	switch in.DType {
	case record.Uint8:
		convert[uint8](out, in)
	case record.Int8:
		convert[int8](out, in)
	case record.Uint16:
		convert[uint16](out, in)
	case record.Int16:
		convert[int16](out, in)
	case record.Uint32:
		convert[uint32](out, in)
	case record.Int32:
		convert[int32](out, in)
	default:
		copy(out, record.Elements[int64](in))
	}
}

func convert[T uint8 | int8 | uint16 | int16 | uint32 | int32](out []int64, in record.Value) {
	for i, token := range record.Elements[T](in)[:len(out)] {
		out[i] = int64(token)
	}
}
