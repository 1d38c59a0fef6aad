package source

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// topFolders is what lies directly in an image folder, and what the user has said about its classes.
type topFolders struct {
	listing    *storage.Listing
	noun       string // image or video
	given      []string
	allowEmpty bool

	images map[string]int // by top folder
	filled []string       // the top folders that have images, in sorted order
	// loose counts the images that are in no folder, of which firstLoose is one's index.
	loose, firstLoose int
}

func surveyFolders(listing *storage.Listing, noun string, given []string, allowEmpty bool) *topFolders {
	t := &topFolders{listing: listing, noun: noun, given: given, allowEmpty: allowEmpty, images: map[string]int{}}
	first := 0
	for folder, n := range listing.Folders() {
		if folder != "" {
			t.images[topOf(folder)] += n
		} else if n > 0 {
			t.loose, t.firstLoose = t.loose+n, first
		}
		first += n
	}
	t.filled = slices.DeleteFunc(slices.Sorted(maps.Keys(t.images)), func(name string) bool { return t.images[name] == 0 })
	return t
}

func topOf(folder string) string {
	top, _, _ := strings.Cut(folder, "/")
	return top
}

// splits returns the top folders that are a data set's parts, such as train and test, if those are what it
// holds. Vehicles may have a class train, so either all must be named so, or two must have the same folders.
func (t *topFolders) splits() []string {
	var named []string
	affixes := map[string]bool{}
	for _, name := range t.filled {
		if rest, ok := classes.CutSplit(name); ok {
			named = append(named, name)
			affixes[strings.TrimFunc(rest, func(r rune) bool { return !unicode.IsLetter(r) })] = true
		}
	}
	// Beside seg_train stands seg_test, but beside "steam train" stands "toy train".
	if len(named) == len(t.filled) && (affixes[""] || len(affixes) == 1 && len(named) > 1) {
		return named
	}
	owners := map[string]string{}
	for folder := range t.listing.Folders() {
		top, below, _ := strings.Cut(folder, "/")
		if below == "" || !slices.Contains(named, top) {
			continue
		}
		if owner, ok := owners[below]; ok && owner != top {
			return named
		}
		owners[below] = top
	}
	return nil
}

func (t *topFolders) errSplits(splits []string) error {
	root := t.listing.Root()
	example := max(0, slices.IndexFunc(splits, func(name string) bool { return strings.Contains(strings.ToLower(name), "train") }))
	return fmt.Errorf("the folders %q in %s are named as splits, and not as classes; open one of them, such as %s/%s, or join several with mix. "+
		"If they are classes, list them in `classes`", splits, root, root, splits[example])
}

// names returns the classes, or says why the top folders cannot be those.
func (t *topFolders) names() ([]string, error) {
	root := t.listing.Root()
	if t.loose > 0 && len(t.filled) == 0 {
		return nil, fmt.Errorf("%s has %ss but no class folders; name the folder above it, add a metadata.csv, or use the source `files`", root, t.noun)
	}
	if splits := t.splits(); splits != nil && len(classes.Onto(splits, t.given).Missing()) > 0 {
		return nil, t.errSplits(splits)
	}
	if t.loose > 0 {
		key := t.listing.Key(t.firstLoose)
		return nil, fmt.Errorf("%s has %d %s(s) beside its class folders, such as %s, which have no label; "+
			"move them into one, or pass over them with `exclude: \"./*%s\"`", root, t.loose, t.noun, key, path.Ext(key))
	}
	if t.given != nil {
		if missing := classes.Onto(t.filled, t.given).Missing(); len(missing) > 0 {
			return nil, op.BadParam("classes", "lacks the folder %q of %s; add it, or pass over it with `exclude`", missing[0], root)
		}
		return t.given, nil
	}
	names := slices.Sorted(maps.Keys(t.images))
	if i := slices.IndexFunc(names, func(name string) bool { return t.images[name] == 0 }); i >= 0 && !t.allowEmpty {
		return nil, fmt.Errorf("the class folder %q in %s has no %ss; remove it, pass over it with `exclude`, "+
			"or set `allow_empty: true` to give it a label", names[i], root, t.noun)
	}
	return names, nil
}

// labelledFiles labels each file by its top folder.
type labelledFiles struct {
	wholeFiles
	spans  []labelSpan
	chosen bool
}

// labelSpan is consecutive files of one class, up to end.
type labelSpan struct{ end, label int64 }

// newLabelledFiles takes the metadata files that name no images, to explain why they are of no help.
func newLabelledFiles(images *wholeFiles, folders *topFolders, tables []string) (*labelledFiles, error) {
	if len(tables) > 0 && len(folders.filled) == 0 {
		return nil, fmt.Errorf("%s has no column %s of text, which must hold each %s's path from that folder", tables[0], fileColumn, folders.noun)
	}
	names, err := folders.names()
	if err != nil {
		return nil, err
	}
	d := &labelledFiles{wholeFiles: *images, chosen: folders.given != nil}
	d.info.Schema = d.info.Schema.With(labelField, record.TensorType(record.Int64, record.NoRole))
	d.info.Classes, d.info.Metadata = names, []string{labelField}
	d.info.Fingerprint = find.Digest(append([]string{d.info.Fingerprint}, names...)...)
	renumbering, end := classes.Onto(folders.filled, names), int64(0)
	for folder, n := range images.listing.Folders() {
		if n == 0 {
			continue
		}
		label, err := renumbering.Of(int64(sort.SearchStrings(folders.filled, topOf(folder))))
		if err != nil {
			return nil, err
		}
		end += int64(n)
		d.spans = append(d.spans, labelSpan{end, label})
	}
	return d, nil
}

func (d *labelledFiles) ClassFolder() (classes.Folder, bool) {
	return classes.Folder{Store: d.listing.Store(), Location: d.listing.Root(), Chosen: d.chosen}, true
}

func (d *labelledFiles) label(index int64) int64 {
	return d.spans[sort.Search(len(d.spans), func(i int) bool { return d.spans[i].end > index })].label
}

func (d *labelledFiles) setLabel(c *op.Chunk, it *op.Item, index int64) {
	label := c.Tensor(record.Int64, record.NoRole, record.Shape{})
	record.Elements[int64](label)[0] = d.label(index)
	it.Set(labelField, label)
}

func (d *labelledFiles) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	if err := d.wholeFiles.Read(ctx, c, want); err != nil || !want(labelField) {
		return err
	}
	for it := range c.Live() {
		d.setLabel(c, it, it.Index)
	}
	return nil
}

// Version includes the label, which moves when another class appears.
func (d *labelledFiles) Version(ctx context.Context, index int64) (string, error) {
	version, err := d.wholeFiles.Version(ctx, index)
	return fmt.Sprint(version, " ", d.label(index)), err
}
