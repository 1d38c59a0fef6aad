package array

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// Operator parses a field that holds a .npy or .npz file.
func Operator() op.Operator {
	spec := op.Spec{
		Name: "parse_npy", Kind: op.Map, Traits: op.Traits{Deterministic: true, Cost: 3},
		Doc: "Makes a tensor of a field that holds the bytes of a NumPy .npy or .npz file.",
		Params: []op.Param{
			{Name: "name", Type: op.String, Doc: "The array to take from a .npz file that has several."},
			{Name: "to", Type: op.String, Doc: "The field that gets the tensor. By default it replaces the bytes."},
		},
		Reads: []op.Port{{Field: "data", Type: record.Type{Kind: record.Bytes}}},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		if cfg.Batched {
			return nil, errors.New("it works on single samples, so put it before `batch`")
		}
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		from, name := step.Reads[0], cfg.Params.String("name")
		to := cmp.Or(cfg.Params.String("to"), from)
		if to == record.KeyField {
			return nil, op.BadParam("to", "cannot be %q; name another field", to)
		}
		step.Writes, step.Out = []string{to}, step.Out.With(to, record.Type{Kind: record.Tensor})
		step.Kernel = op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error {
			v, err := it.Need(from)
			if err != nil {
				return err
			} else if v.Kind != record.Bytes {
				return op.Mismatch(from, v.Type(), spec.Reads[0].Type)
			}
			tensor, err := parse(c, v.Data, name)
			if err != nil {
				return fmt.Errorf("field %q: %w", from, err)
			}
			tensor.Marks = v.Marks
			it.Set(to, tensor)
			return nil
		})
		return step, nil
	}}
}

func parse(c *op.Chunk, file []byte, name string) (_ record.Value, err error) {
	if bytes.HasPrefix(file, []byte("PK")) {
		if file, err = extract(file, name); err != nil {
			return record.Value{}, err
		}
	} else if name != "" {
		return record.Value{}, errors.New("it is not a .npz file, so leave out `name`")
	}
	return Decode(c, file)
}

// extract returns one of the .npy files that a .npz file is a zip of.
func extract(npz []byte, name string) ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(npz), int64(len(npz)))
	if err != nil {
		return nil, damaged(err)
	}
	names := make([]string, len(archive.File))
	for i, f := range archive.File {
		names[i] = strings.TrimSuffix(f.Name, ".npy")
	}
	if name == "" && len(names) != 1 {
		return nil, fmt.Errorf("it has the arrays %q, so choose one with `name`", names)
	} else if name == "" {
		name = names[0]
	}
	at := slices.Index(names, name)
	if at < 0 {
		return nil, op.Unknown("array", name, names)
	}
	if size := archive.File[at].UncompressedSize64; size > find.MaxSample {
		return nil, find.TooLarge("the array "+name, int64(min(size, 1<<62)))
	}
	member, err := archive.File[at].Open()
	if err != nil {
		return nil, damaged(err)
	}
	defer member.Close()
	file, err := io.ReadAll(member) // It stops at the stated size, and verifies the checksum.
	if err != nil {
		return nil, damaged(err)
	}
	return file, nil
}

func damaged(err error) error { return fmt.Errorf("the .npz file is damaged or cut short: %w", err) }
