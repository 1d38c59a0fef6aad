package coco

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// image is one record of the index, as JSON. It holds all of a sample but its pixels and outlines.
type image struct {
	ID       id       `json:"id"`
	FileName string   `json:"file_name"`
	Height   float64  `json:"height"`
	Width    float64  `json:"width"`
	Objects  []object `json:"cedar_objects,omitzero"`
}

type object struct {
	ID       id        `json:"id"`
	Image    id        `json:"image_id,omitzero"`
	Category id        `json:"category_id"`
	Box      []float64 `json:"bbox"`
	Area     *float64  `json:"area,omitzero"`
	Crowd    id        `json:"iscrowd,omitzero"`
	// Outline is the segmentation, as the file has it.
	Outline index.Blob `json:"cedar_outline,omitzero"`
}

type category struct {
	ID   id     `json:"id"`
	Name string `json:"name"`
}

// summary is what the index keeps of the whole file.
type summary struct {
	Categories []category `json:"categories"`
	FirstImage string     `json:"first_image"`
}

// id is an integer, which labelling tools also write as 7.0, "7" or true.
type id int64

func (n *id) UnmarshalJSON(text []byte) error {
	var number json.Number
	switch string(text) {
	case "true":
		number = "1"
	case "false", "null":
		number = "0"
	default:
		_ = json.Unmarshal(text, &number) // What is no number fails below.
	}
	if whole, err := number.Int64(); err == nil {
		*n = id(whole)
	} else if x, err := number.Float64(); err == nil && x == float64(int32(x)) {
		*n = id(x)
	} else {
		return fmt.Errorf("%.40s is not an integer, which an id must be", text)
	}
	return nil
}

// scanner streams an annotation file. Outlines, which are most of it, go straight to the index.
type scanner struct {
	*shards.Scan
	json       *json.Decoder
	window     *window
	images     []image
	objects    []filed
	ledger     ledger
	categories []category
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

const maxValue = 64 << 20

func (w *window) Read(p []byte) (int, error) {
	if w.left < 0 {
		return 0, errors.New("one entry is larger than the limit of 64 MiB")
	}
	n, err := w.Reader.Read(p[:min(len(p), 1<<20)])
	w.left -= n
	return n, err
}

func scan(s *shards.Scan) (any, error) {
	if head, _ := s.In.Peek(3); len(head) >= 3 && string(head[:3]) == stream.ByteOrderMark {
		_ = s.In.Skip(3) // It was peeked.
	}
	s.Layout, s.Points = index.Derived, nil
	t := &scanner{Scan: s, window: &window{s.In, maxValue}}
	defer t.ledger.close()
	t.json = json.NewDecoder(t.window)
	if err := t.document(); stream.IsFault(err) {
		return nil, err
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the annotations are cut short; copy or download the file again")
	} else if err != nil {
		return nil, fmt.Errorf("it is not valid COCO JSON near byte %d: %w", t.json.InputOffset(), err)
	}
	if len(t.images) == 0 {
		return nil, errors.New("it lists no `images`, so it is not a COCO annotation file")
	}
	return summary{t.categories, t.images[0].FileName}, t.write()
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
				t.categories = append(t.categories, c)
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
	if err := t.expect('['); err != nil {
		return err
	}
	for t.json.More() {
		var element T
		if err := t.json.Decode(&element); err != nil {
			return err
		}
		t.window.left = maxValue
		visit(element)
	}
	return t.expect(']')
}

type annotation struct {
	object
	Segmentation json.RawMessage `json:"segmentation"`
}

func (t *scanner) addObject(a annotation) {
	t.Hash(a.Segmentation)
	a.Outline = t.Put(a.Segmentation)
	text, _ := json.Marshal(a.object) // It came from JSON.
	t.objects = append(t.objects, filed{a.Image, t.ledger.put(text)})
}

// write orders images by id and keeps each one's objects in the file's order, as torchvision does.
func (t *scanner) write() error {
	slices.SortStableFunc(t.images, func(a, b image) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortStableFunc(t.objects, func(a, b filed) int { return cmp.Compare(a.image, b.image) })
	rest := t.objects
	for i, img := range t.images {
		if i > 0 && img.ID == t.images[i-1].ID {
			return fmt.Errorf("two images have the id %d", img.ID)
		}
		n := 0
		for n < len(rest) && rest[n].image == img.ID {
			n++
		}
		text, err := t.encode(img, rest[:n])
		if err != nil {
			return err
		}
		rest = rest[n:]
		t.Hash(text)
		at := t.Put(text)
		t.Add(index.Entry{Start: at.Offset, Length: at.Length})
	}
	if len(rest) > 0 {
		var stray object
		text, err := t.ledger.get(rest[0].at)
		if err := errors.Join(err, json.Unmarshal(text, &stray)); err != nil {
			return err
		}
		return fmt.Errorf("annotation %d belongs to image %d, which is not in `images`", stray.ID, stray.Image)
	}
	return nil
}

func (t *scanner) encode(img image, objects []filed) (text []byte, err error) {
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
