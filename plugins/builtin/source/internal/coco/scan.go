package coco

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// scanner streams an annotation file. Outlines, which are most of it, go straight to the index.
type scanner struct {
	*shards.Scan
	json    *json.Decoder
	window  *window
	images  []image
	objects []filed
	ledger  ledger
	summary summary
}

// filed is an object whose JSON is in the ledger.
type filed struct {
	image id
	at    index.Blob
}

// window keeps json.Decoder, which holds a whole value in memory, from reading on without bound.
type window struct {
	io.Reader
	left int
}

func (w *window) Read(p []byte) (int, error) {
	if w.left < 0 {
		return 0, text.ErrTooLong
	}
	n, err := w.Reader.Read(p[:min(len(p), 1<<20)])
	w.left -= n
	return n, err
}

func scan(s *shards.Scan, charset string) (any, error) {
	s.Layout, s.Points = index.Derived, nil
	in, err := stream.ToUTF8(s.In, charset)
	if err != nil {
		return nil, err
	} else if in == nil {
		stream.SkipMark(s.In)
		in = s.In
	}
	t := &scanner{Scan: s, window: &window{transform.NewReader(transform.NewReader(in, encoding.UTF8Validator), &nullify{}), text.MaxRecord}}
	defer t.ledger.close()
	t.json = json.NewDecoder(t.window)
	if err := t.document(); stream.IsFault(err) {
		return nil, err
	} else if errors.Is(err, encoding.ErrInvalidUTF8) {
		return nil, text.ErrNotUTF8
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the annotations are cut short; copy or download the file again")
	} else if err != nil {
		return nil, fmt.Errorf("it is not valid COCO JSON near byte %d: %w", t.json.InputOffset(), err)
	}
	if len(t.images) == 0 {
		return nil, errors.New("it lists no `images`, so it is not a COCO annotation file")
	}
	t.summary.FirstImage = t.images[0].FileName
	t.summary.TextImageIDs = slices.ContainsFunc(t.images, func(img image) bool { return img.ID.isText() })
	return t.summary, t.write()
}

func (t *scanner) expect(want json.Delim) error {
	token, err := t.json.Token()
	if err == nil && token != want {
		err = fmt.Errorf("found %v where %v should be", token, want)
	}
	return err
}

func (t *scanner) document() error {
	if err := t.expect('{'); err != nil {
		return err
	}
	for t.json.More() {
		key, err := t.json.Token()
		if err != nil {
			return err
		}
		switch key {
		case "images":
			err = each(t, func(i image) { t.images = append(t.images, i) })
		case "categories":
			err = each(t, func(c category) {
				t.summary.Categories = append(t.summary.Categories, c)
				t.Hash(fmt.Append(nil, c.ID, c.Name))
			})
		case "annotations":
			err = each(t, t.addObject)
		default:
			err = t.json.Decode(new(json.RawMessage))
		}
		if err != nil {
			return fmt.Errorf("in %v: %w", key, err)
		}
	}
	return t.expect('}')
}

func each[T any](t *scanner, visit func(T)) error {
	if token, err := t.json.Token(); err != nil || token == nil { // A set with no labels may have null.
		return err
	} else if token != json.Delim('[') {
		return fmt.Errorf("found %v where [ should be", token)
	}
	for t.json.More() {
		var element T
		if err := t.json.Decode(&element); err != nil {
			return err
		}
		t.window.left = text.MaxRecord
		visit(element)
	}
	return t.expect(']')
}

type annotation struct {
	object
	Sides        []*number       `json:"bbox"` // It hides Box, in which a null would pass as 0.
	Segmentation json.RawMessage `json:"segmentation"`
}

func (t *scanner) addObject(a annotation) {
	if !slices.Contains(a.Sides, nil) {
		for _, side := range a.Sides {
			a.Box = append(a.Box, *side)
		}
	}
	t.Hash(a.Segmentation)
	a.Outline, a.Place = t.Put(a.Segmentation), int64(len(t.objects))
	t.summary.TextObjectIDs = t.summary.TextObjectIDs || a.ID.isText()
	entry, _ := json.Marshal(a.object) // It came from JSON.
	t.objects = append(t.objects, filed{a.Image, t.ledger.put(entry)})
}

// write orders images by id and keeps each one's objects in the file's order, as torchvision does.
func (t *scanner) write() error {
	slices.SortStableFunc(t.images, func(a, b image) int { return a.ID.compare(b.ID) })
	slices.SortStableFunc(t.objects, func(a, b filed) int { return a.image.compare(b.image) })
	rest := t.objects
	for i, img := range t.images {
		if i > 0 && img.ID == t.images[i-1].ID {
			return fmt.Errorf("two images have the id %v", img.ID)
		}
		n := 0
		for n < len(rest) && rest[n].image == img.ID {
			n++
		}
		entry, err := t.encode(img, rest[:n])
		if err != nil {
			return err
		}
		rest = rest[n:]
		t.Hash(entry)
		at := t.Put(entry)
		t.Add(index.Entry{Start: at.Offset, Length: at.Length})
	}
	if len(rest) > 0 {
		var stray object
		entry, err := t.ledger.get(rest[0].at)
		if err := errors.Join(err, json.Unmarshal(entry, &stray)); err != nil {
			return err
		}
		return fmt.Errorf("annotation %v belongs to image %v, which is not in `images`", stray.ID, stray.Image)
	}
	return nil
}

func (t *scanner) encode(img image, objects []filed) (entry []byte, err error) {
	whole := struct {
		image
		Objects []json.RawMessage `json:"cedar_objects,omitzero"`
	}{image: img}
	if objects != nil {
		whole.Objects = make([]json.RawMessage, len(objects))
	}
	for i, o := range objects {
		if whole.Objects[i], err = t.ledger.get(o.at); err != nil {
			return nil, err
		}
	}
	return json.Marshal(whole)
}
