package coco

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// pointSize is the numbers in a keypoint: x, y and its visibility.
const pointSize = 3

// skeleton is the keypoints of one category.
type skeleton struct {
	Category id       `json:"category"`
	Names    []string `json:"names,omitzero"`
	// Count is the most points that one of its annotations has, for a category that names none.
	Count int `json:"count,omitzero"`
}

// skeletonOf returns the summary's entry for a category, which it adds if there is none.
func (t *scanner) skeletonOf(category id) *skeleton {
	at, ok := t.skeletons[category]
	if !ok {
		at = len(t.summary.Skeletons)
		t.skeletons[category], t.summary.Skeletons = at, append(t.summary.Skeletons, skeleton{Category: category})
	}
	return &t.summary.Skeletons[at]
}

func (t *scanner) addNames(c listedCategory) {
	names, _ := c.Keypoints.([]any)
	for _, name := range names {
		s := t.skeletonOf(c.ID)
		s.Names = append(s.Names, fmt.Sprint(name))
		t.Hash(fmt.Append(nil, name))
	}
}

// addPoints leaves a fault to the sample that has it.
func (t *scanner) addPoints(a *annotation) {
	points, err := parsePoints(a.Keypoints)
	if len(points) > 0 {
		s := t.skeletonOf(a.Category)
		s.Count = max(s.Count, len(points)/pointSize)
	}
	if len(points) > 0 || err != nil {
		t.Hash(a.Keypoints)
		a.Points = t.Put(a.Keypoints)
	}
}

// parsePoints returns none where all are zeros, which is how a crowd or a category without keypoints is written.
func parsePoints(text []byte) ([]float32, error) {
	var numbers []*number
	if len(text) > 0 && (json.Unmarshal(text, &numbers) != nil || len(numbers)%pointSize != 0 || slices.Contains(numbers, nil)) {
		return nil, fmt.Errorf("its keypoints are %.60s, and not a list of x, y and a visibility for each point", text)
	}
	if !slices.ContainsFunc(numbers, func(n *number) bool { return *n != 0 }) {
		return nil, nil
	}
	points := make([]float32, len(numbers))
	for i, n := range numbers {
		points[i] = float32(*n)
	}
	return points, nil
}

// pointName tells apart the points of a category that have one name, or none.
type pointName struct {
	text   string
	repeat int
}

// pointRows gives each name one row of an object's keypoints, so that a row means the same in all categories and files.
type pointRows struct {
	names []pointName
	rows  map[pointName]int
	// files has, for each file and category, the row of each point.
	files []map[id][]int
}

func (p *pointRows) addFile(skeletons []skeleton) {
	if p.rows == nil {
		p.rows = map[pointName]int{}
	}
	file := map[id][]int{}
	for _, s := range skeletons {
		if s.Names == nil {
			s.Names = make([]string, s.Count)
		}
		seen := map[string]int{}
		for _, text := range s.Names {
			name := pointName{strings.ToLower(text), seen[strings.ToLower(text)]}
			seen[name.text]++
			if _, known := p.rows[name]; !known {
				p.rows[name], p.names = len(p.names), append(p.names, name)
			}
			file[s.Category] = append(file[s.Category], p.rows[name])
		}
	}
	p.files = append(p.files, file)
}

// mirrors pairs the names that differ only in their side.
func (p *pointRows) mirrors() record.Mirrors {
	indices, paired := make([]int, len(p.names)), false
	for i := range indices {
		indices[i] = i
	}
	for i, name := range p.names {
		for _, text := range otherSides(name.text) {
			if other, ok := p.rows[pointName{text, name.repeat}]; ok && other != i && indices[i] == i && indices[other] == other {
				indices[i], indices[other], paired = other, i, true
			}
		}
	}
	if !paired {
		return nil
	}
	return record.Mirrors{{Field: "keypoints", Indices: indices}}
}

// otherSides lists what the counterpart of a name on the left may be called. The side is the word left, or an l at
// either end of a word, as in l_eye, lwrist and hip.l.
func otherSides(name string) []string {
	others := []string{strings.NewReplacer("left", "right", "right", "left").Replace(name)}
	inWord := func(i int) bool { return i >= 0 && i < len(name) && unicode.IsLetter(rune(name[i])) }
	for i := range len(name) {
		if name[i] == 'l' && (!inWord(i-1) || !inWord(i+1)) {
			others = append(others, name[:i]+"r"+name[i+1:])
		}
	}
	return others
}

func (p *pointRows) set(file int, img *image, c *op.Chunk, it *op.Item, index io.ReaderAt) error {
	shape := record.Dims(len(img.Objects), len(p.names), pointSize)
	if size := shape.Len() * record.Float32.Size(); size > find.MaxSample {
		return find.TooLarge("the field keypoints", int64(size))
	}
	all := c.Tensor(record.Float32, record.Keypoints, shape)
	clear(all.Data)
	for i, o := range img.Objects {
		if o.Points.Length == 0 {
			continue
		}
		text, err := o.Points.Read(index)
		if err != nil {
			return find.Fault(err)
		}
		points, err := parsePoints(text)
		if err != nil {
			return fmt.Errorf("annotation %v: %w", o.ID, err)
		}
		rows := p.files[file][o.Category]
		if points != nil && len(points) != pointSize*len(rows) {
			return fmt.Errorf("annotation %v has %d keypoints, but its category has %d", o.ID, len(points)/pointSize, len(rows))
		}
		for k := range len(points) / pointSize {
			copy(record.Elements[float32](all)[(i*len(p.names)+rows[k])*pointSize:], points[k*pointSize:][:pointSize])
		}
	}
	it.Set("keypoints", all)
	return nil
}

// KeypointNames names the rows of an object's keypoints, for mix to compare.
func (d *dataset) KeypointNames() []string {
	names := make([]string, len(d.points.names))
	for i, name := range d.points.names {
		if name.repeat == 0 {
			names[i] = name.text
		}
	}
	return names
}
