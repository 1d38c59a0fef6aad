package jsonl

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// standing is how sure it is that a file holds rows of the data.
type standing int

const (
	oneObject standing = iota // a .json file that may as well hold settings or statistics
	anArray
	certain // JSON lines, or a file that the user named
	noRows
)

func mayBeStranger(set *shards.Set, file int) bool {
	return find.HasExtension(find.UnpackedName(set.Listing().Key(file)), []string{"json"}) && !set.Named(file)
}

func standingOf(set *shards.Set, file int, seen *survey) standing {
	switch {
	case seen.Rows == 0 && (seen.Fault == "" || !seen.Document):
		return noRows
	case !mayBeStranger(set, file) || !seen.Document && (seen.Rows > 1 || seen.Fault != ""):
		return certain
	case seen.Rows > 1:
		return anArray
	}
	return oneObject
}

// data is the files of the highest standing.
type data struct {
	standing
	files  int
	having map[string]int // counts the files that have each field
	first  []int          // the first two
	// surveyed lists the files of any standing that have been looked at.
	surveyed []int
}

// findData also reports whether any file is in doubt.
func findData(set *shards.Set) (d *data, doubts bool, err error) {
	d = &data{standing: -1}
	var surveyed []int
	err = shards.EachMeta(set, func(file int, seen survey) error {
		s := standingOf(set, file, &seen)
		doubts, surveyed = doubts || s < certain, append(surveyed, file)
		if s != noRows && s >= d.standing {
			d.add(file, s, &seen)
		}
		return nil
	})
	d.surveyed = surveyed
	return d, doubts, err
}

// refuseStrangers refuses a .json file whose fields are not those of the data, since it would become rows of nulls.
func refuseStrangers(set *shards.Set, columns []string) error {
	d, doubts, err := findData(set)
	if err != nil || !doubts {
		return err
	}
	return shards.EachMeta(set, func(file int, seen survey) error { return d.admit(set, file, &seen, true, columns) })
}

// admit judges one file. Surveyed says that it was among those from which the data was found.
func (d *data) admit(set *shards.Set, file int, seen *survey, surveyed bool, columns []string) error {
	s := standingOf(set, file, seen)
	if s >= certain {
		return nil
	}
	other := slices.IndexFunc(d.first, func(f int) bool { return f != file })
	if reason := d.difference(s, seen, surveyed, len(columns) > 0); other >= 0 && reason != "" {
		return fmt.Errorf("it has other fields than %s: %s; if it is no part of the data, pass over it with `exclude: %q`, "+
			"and otherwise name it in `path`, or list the fields that you need in `columns`",
			set.Listing().Key(d.first[other]), reason, set.Listing().Key(file))
	}
	return nil
}

func (d *data) add(file int, s standing, seen *survey) {
	if s > d.standing {
		*d = data{standing: s, having: map[string]int{}}
	}
	d.files++
	for _, f := range seen.leaves() { // These leave out a null that stands for an object.
		d.having[f.path]++
	}
	if len(d.first) < 2 {
		d.first = append(d.first, file)
	}
}

// difference says how a file stands apart from all the others, if it does. A part of the data may lack
// fields, as a test split lacks labels, or add some, but does not do both.
func (d *data) difference(s standing, seen *survey, surveyed, chosen bool) string {
	itself := 0
	if surveyed && s == d.standing {
		itself = 1
	}
	var shares, own bool
	for _, f := range seen.leaves() {
		shares = shares || d.having[f.path] > itself
		own = own || d.having[f.path] == itself && f.Kind != null
	}
	if !shares {
		return "they have none in common"
	}
	if chosen || !own && (s == d.standing || s == anArray) {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(d.having)) {
		if d.having[name] == d.files-itself && !seen.mentions(name) {
			return fmt.Sprintf("it lacks %q", name)
		}
	}
	return ""
}

func (t *tally) onlyNull() bool {
	return !slices.ContainsFunc(t.Forms, func(c formCount) bool { return c.Kind != null })
}

// mentions reports whether the rows have a field, or a null or an empty array in place of an object around it.
func (s *survey) mentions(field string) bool {
	if s.Fields[field] != nil {
		return true
	}
	for name, t := range s.Fields {
		if record.Within(field, name) && t.onlyNull() {
			return true
		}
	}
	return false
}
