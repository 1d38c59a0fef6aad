package coco

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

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
	// urls has the coco_url behind each file name that was made of one.
	urls map[string]string
	// skeletons has each category's place in the summary. It is nil unless keypoints are read.
	skeletons map[id]int
	// annotations counts them all.
	annotations int64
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

func scan(s *shards.Scan, charset string, keypoints bool) (any, error) {
	s.Layout, s.Points = index.Derived, nil
	in, err := stream.ToUTF8(s.In, charset)
	if err != nil {
		return nil, err
	} else if in == nil {
		stream.SkipMark(s.In)
		in = s.In
	}
	t := &scanner{Scan: s, window: &window{transform.NewReader(transform.NewReader(in, encoding.UTF8Validator), &nullify{}), text.MaxRecord}}
	t.urls = map[string]string{}
	if keypoints {
		t.skeletons = map[id]int{}
	}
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
	err = t.write()
	return t.summary, err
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
			err = each(t, t.addImage)
		case "categories":
			err = each(t, t.addCategory)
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

func each[T any](t *scanner, visit func(T) error) error {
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
		if err := visit(element); err != nil {
			return err
		}
	}
	return t.expect(']')
}

type listedCategory struct {
	category
	Keypoints any `json:"keypoints"`
}

func (t *scanner) addCategory(c listedCategory) error {
	t.summary.Categories = append(t.summary.Categories, c.category)
	t.Hash(fmt.Append(nil, c.ID, c.Name))
	if t.skeletons != nil {
		t.addNames(c)
	}
	return nil
}

type listedImage struct {
	image
	URL any `json:"coco_url"`
}

// addImage takes the base name of an image's URL where it has no file name, as in LVIS. The URL is never fetched.
func (t *scanner) addImage(img listedImage) error {
	const mostFolders = 8
	written, _ := img.URL.(string)
	if u, err := url.Parse(written); img.FileName == "" && err == nil && u.Path != "" {
		img.FileName = path.Base(u.Path)
		if other, taken := t.urls[img.FileName]; taken && other != u.Path {
			return fmt.Errorf("the coco_url of several images ends in %q; give each image a file_name", img.FileName)
		}
		t.urls[img.FileName] = u.Path
		folder, folders := path.Base(path.Dir(u.Path)), t.summary.URLFolders
		if len(folders) < mostFolders && strings.Trim(folder, "./") != "" && !slices.Contains(folders, folder) {
			t.summary.URLFolders = append(folders, folder)
		}
	}
	t.images = append(t.images, img.image)
	return nil
}

// annotation hides the members of object in which a null or a gap would pass as 0.
type annotation struct {
	object
	WrittenImage    writtenID       `json:"image_id"`
	WrittenCategory writtenID       `json:"category_id"`
	Sides           []*number       `json:"bbox"`
	Segmentation    json.RawMessage `json:"segmentation"`
	Keypoints       json.RawMessage `json:"keypoints"`
}

type writtenID struct {
	id
	given bool
}

func (w *writtenID) UnmarshalJSON(raw []byte) error {
	w.given = string(raw) != "null" && string(raw) != `""`
	return w.id.UnmarshalJSON(raw)
}

func (t *scanner) addObject(a annotation) error {
	a.Image, a.Category = a.WrittenImage.id, a.WrittenCategory.id
	if !a.WrittenCategory.given {
		t.summary.NoCategory.add(t.annotations)
	}
	if len(a.Sides) == 0 {
		t.summary.NoBox.add(t.annotations)
	}
	if !slices.Contains(a.Sides, nil) {
		for _, side := range a.Sides {
			a.Box = append(a.Box, *side)
		}
	}
	t.Hash(a.Segmentation)
	a.Outline, a.Place = t.Put(a.Segmentation), t.annotations
	t.annotations++
	if t.skeletons != nil {
		t.addPoints(&a)
	}
	t.summary.TextObjectIDs = t.summary.TextObjectIDs || a.ID.isText()
	entry, err := json.Marshal(a.object)
	if a.WrittenImage.given {
		t.objects = append(t.objects, filed{a.Image, t.ledger.put(entry)})
	}
	return err
}

// write orders images by id and keeps each one's objects in the file's order, as torchvision does.
func (t *scanner) write() error {
	slices.SortStableFunc(t.images, func(a, b image) int { return a.ID.compare(b.ID) })
	slices.SortStableFunc(t.objects, func(a, b filed) int { return a.image.compare(b.image) })
	rest, listed := t.objects, 0
	for i, img := range t.images {
		if i > 0 && img.ID == t.images[i-1].ID {
			return fmt.Errorf("two images have the id %v", img.ID)
		}
		for len(rest) > 0 && rest[0].image.compare(img.ID) < 0 {
			rest = rest[1:]
		}
		n := 0
		for n < len(rest) && rest[n].image == img.ID {
			n++
		}
		entry, err := t.encode(img, rest[:n])
		if err != nil {
			return err
		}
		rest, listed = rest[n:], listed+n
		t.Hash(entry)
		at := t.Put(entry)
		t.Add(index.Entry{Start: at.Offset, Length: at.Length})
	}
	t.summary.Strays = int(t.annotations) - listed
	if listed == 0 && t.annotations > 1 { // That is no slip: the two lists use different ids.
		return fmt.Errorf("none of its %d annotations has an image_id that is the id of an entry in `images`; correct the ids", t.annotations)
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
