package plugintest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Files names real files to run through one operator. Its first field decides how they are read: a
// tensor is a decoded image, a string is each line of a file, and bytes are a whole file. An operator
// that declares no type gets `image` from an image file and `text` from a text file.
type Files struct {
	// Paths are files, or folders that are searched in depth.
	Paths []string
	// Operator may be empty if the plugin has only one.
	Operator string
	Params   map[string]any
	// Assets are the paths of the files that the plugin can read, by name.
	Assets map[string]string
}

// Files runs every sample of the files once, and checks the declared properties on the first few.
func (t Tester) Files(ctx context.Context, files Files) (*Report, error) {
	paths, err := listFiles(files.Paths)
	if err != nil {
		return nil, &InputError{err}
	}
	return t.test(ctx, ".", files.Assets, func(s *session) error {
		o, err := s.operator(files.Operator)
		s.only = o.Spec.Name
		run := &fileRun{session: s, spec: o.Spec, params: files.Params, decode: t.decode}
		if o.Spec.Kind == op.Reader {
			run.allRecords(ctx, files.Paths)
		} else if err == nil {
			err = run.all(ctx, paths)
		}
		if err != nil && ctx.Err() == nil {
			return &InputError{err}
		}
		return ctx.Err()
	})
}

func listFiles(roots []string) ([]string, error) {
	var paths []string
	for _, root := range roots {
		if info, err := os.Stat(root); err != nil {
			return nil, err
		} else if !info.IsDir() {
			paths = append(paths, root)
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			path := filepath.Join(root, name)
			if hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), "."); hidden && entry.IsDir() {
				return fs.SkipDir
			} else if info, statErr := os.Stat(path); !hidden && statErr == nil && info.Mode().IsRegular() {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("there are no files in %s", strings.Join(roots, ", "))
	}
	return paths, nil
}

// fileRun is one pass over real files.
type fileRun struct {
	*session
	spec   op.Spec
	params map[string]any
	decode func([]byte) (record.Value, error)

	samples, dropped, failed int
	failures                 []error
}

func (r *fileRun) all(ctx context.Context, paths []string) error {
	var unread []error
	for _, path := range paths {
		samples, err := r.read(path)
		if err != nil {
			unread = append(unread, fmt.Errorf("%s: %w", path, err))
		}
		for _, sample := range samples {
			if err := r.sample(ctx, sample); err != nil {
				return err
			}
		}
	}
	if r.samples == 0 {
		return errors.Join(append([]error{fmt.Errorf("no file has a sample for %s", r.spec.Name)}, unread[:min(len(unread), 1)]...)...)
	}
	if len(unread) > 0 {
		r.report.Notes = append(r.report.Notes, fmt.Sprintf("%d of %d files were left out, such as %v", len(unread), len(paths), unread[0]))
	}
	r.finish()
	return nil
}

func (r *fileRun) fail(err error) {
	const shownFailures = 5
	if r.failed++; r.failed <= shownFailures {
		r.failures = append(r.failures, err)
	}
}

func (r *fileRun) finish() {
	name := fmt.Sprintf("runs on %d samples from files", r.samples)
	if r.spec.Kind == op.Filter {
		name += fmt.Sprintf(", and drops %d", r.dropped)
	}
	if r.failed > len(r.failures) {
		r.failures = append(r.failures, fmt.Errorf("and %d more", r.failed-len(r.failures)))
	}
	r.report.add(r.spec.Name, name, errors.Join(r.failures...))
}

func (r *fileRun) sample(ctx context.Context, sample record.Sample) error {
	t, err := r.trialFor(use{operator: r.spec.Name, params: r.params, in: schemaOf(sample)})
	if err != nil {
		return err
	}
	sample.Seed = op.Salt(sample.Key)
	r.samples++
	if got := t.try(ctx, sample, maxTrialInputs); got.err != nil {
		r.fail(fmt.Errorf("%s: %w", sample.Key, got.err))
	} else if len(got.samples) == 0 {
		r.dropped++
	}
	return ctx.Err()
}

func (r *fileRun) read(path string) ([]record.Sample, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var port op.Port
	if len(r.spec.Reads) > 0 {
		port = r.spec.Reads[0]
	}
	sample := func(key, defaultField string, v record.Value) record.Sample {
		if port.Field != "" {
			defaultField = port.Field
		}
		return record.Sample{Key: key, Fields: []record.Field{{Name: defaultField, Value: v}}}
	}
	isText := utf8.Valid(data)
	switch {
	case port.Kind == record.Bytes:
		return []record.Sample{sample(path, "", record.NewBytes(data))}, nil
	case port.Kind == record.String && !isText:
		return nil, errors.New("it is not UTF-8 text")
	case port.Kind == record.String || port.Kind == record.Null && isText && port.Field != "image":
		var samples []record.Sample
		for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\uFEFF"))) {
			if len(bytes.Trim(line, " \t\r\n")) == 0 {
				continue // The `lines` source neither gives nor counts blank lines.
			}
			text := record.NewString(string(bytes.TrimRight(line, "\r\n")))
			samples = append(samples, sample(fmt.Sprintf("%s:%d", path, len(samples)), "text", text))
		}
		return samples, nil
	}
	v, err := r.decode(data)
	if err != nil {
		return nil, err
	}
	return []record.Sample{sample(path, "image", v)}, nil
}
