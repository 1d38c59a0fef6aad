package coco

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
)

// image is one record of the index, as JSON. It holds all of a sample but its pixels and outlines.
// Checkpoints hold a hash of these records, so anything new belongs in the summary.
type image struct {
	ID       id       `json:"id"`
	FileName string   `json:"file_name"`
	Height   number   `json:"height"`
	Width    number   `json:"width"`
	Objects  []object `json:"cedar_objects,omitzero"`
}

type object struct {
	ID       id       `json:"id"`
	Image    id       `json:"image_id,omitzero"`
	Category id       `json:"category_id"`
	Box      []number `json:"bbox"`
	Area     *number  `json:"area,omitzero"`
	Crowd    number   `json:"iscrowd,omitzero"`
	// Place counts the file's annotations before it.
	Place int64 `json:"cedar_place"`
	// Outline is the segmentation, as the file has it.
	Outline index.Blob `json:"cedar_outline,omitzero"`
	// Points is the same for the keypoints, in an index that was made for them.
	Points index.Blob `json:"cedar_points,omitzero"`
}

type category struct {
	ID   id     `json:"id"`
	Name string `json:"name"`
}

// summary is what the index keeps of the whole file.
type summary struct {
	Categories []category `json:"categories"`
	FirstImage string     `json:"first_image"`
	// URLFolders lists the last folders of the URLs that stand for file names, such as train2017.
	URLFolders []string `json:"url_folders,omitzero"`
	// Strays counts the annotations of images that are not listed.
	Strays    int        `json:"strays,omitzero"`
	Skeletons []skeleton `json:"skeletons,omitzero"`
	gaps
	// These say that some image, or some annotation, has an id that is no integer.
	TextImageIDs  bool `json:"text_image_ids,omitzero"`
	TextObjectIDs bool `json:"text_object_ids,omitzero"`
}

// gaps lists the annotations that leave out their category_id, and those that leave out their bbox.
type gaps struct {
	NoCategory places `json:"no_category,omitzero"`
	NoBox      places `json:"no_box,omitzero"`
}

// places is a set of objects' places, with a bit for each.
type places []byte

func (p *places) add(place int64) {
	for int64(len(*p)) <= place/8 {
		*p = append(*p, 0)
	}
	(*p)[place/8] |= 1 << (place % 8)
}

func (p places) has(o object) bool {
	return o.Place/8 < int64(len(p)) && p[o.Place/8]&(1<<(o.Place%8)) != 0
}

// id is an integer, which labelling tools also write as 7.0 or "7", or else any text.
type id struct {
	n    int64
	text string
}

func (i *id) UnmarshalJSON(raw []byte) error {
	text := string(raw)
	if raw[0] == '"' {
		if err := json.Unmarshal(raw, &text); err != nil {
			return err
		}
	}
	digits := strings.TrimSuffix(text, ".0")
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil && strconv.FormatInt(n, 10) == digits {
		*i = id{n: n}
	} else if raw[0] == '"' || strings.Trim(text, "-0123456789") == "" {
		*i = id{text: text}
	} else if x, err := strconv.ParseFloat(text, 64); err == nil && x == math.Trunc(x) && math.Abs(x) <= 1<<53 {
		*i = id{n: int64(x)}
	} else if text != "null" {
		return fmt.Errorf("%.40s is neither an integer nor a string, which an id must be", raw)
	}
	return nil
}

func (i id) MarshalJSON() ([]byte, error) {
	if i.isText() {
		return json.Marshal(i.text)
	}
	return strconv.AppendInt(nil, i.n, 10), nil
}

func (i id) isText() bool { return i.text != "" }

func (i id) String() string {
	if i.isText() {
		return i.text
	}
	return strconv.FormatInt(i.n, 10)
}

// compare puts integers before text.
func (i id) compare(other id) int {
	return cmp.Or(strings.Compare(i.text, other.text), cmp.Compare(i.n, other.n))
}

// number is one that converters from XML and CSV leave in quotes, or a flag written as true or false.
type number float64

func (n *number) UnmarshalJSON(raw []byte) error {
	switch text := strings.Trim(string(raw), `" `); text {
	case "true":
		*n = 1
	case "false", "null":
		*n = 0
	default:
		x, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return fmt.Errorf("%.40s is not a number", raw)
		}
		*n = number(x)
	}
	return nil
}
