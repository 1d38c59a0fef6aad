package parquet

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// partition is a column that a writer moved out of the files and into folder names, such as lang=en.
type partition struct {
	cells map[int]column.Cell // by file, where it is not null
	text  bool
}

// readPartitions finds the partition columns in the folders below the listing's root.
func readPartitions(listing *storage.Listing) map[string]*partition {
	partitions := map[string]*partition{}
	for file := range listing.Len() {
		parts := strings.Split(listing.Key(file), "/")
		for _, folder := range parts[:len(parts)-1] {
			name, value, ok := strings.Cut(folder, "=")
			if !ok || name == "" {
				continue
			}
			name = find.FieldName(unescape(name))
			if partitions[name] == nil {
				partitions[name] = &partition{cells: map[int]column.Cell{}}
			}
			if value != nullPartition {
				partitions[name].add(file, unescape(value))
			}
		}
	}
	return partitions
}

// unescape leaves alone a name that its writer did not escape, such as 50%.
func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil && column.ValidUTF8([]byte(plain)) {
		return plain
	}
	return strings.ToValidUTF8(name, "\ufffd")
}

func (p *partition) add(file int, value string) {
	n, err := strconv.ParseInt(value, 10, 64)
	p.text = p.text || err != nil || strconv.FormatInt(n, 10) != value
	p.cells[file] = column.Cell{Token: column.Leaf, Bits: uint64(n), Data: []byte(value)}
}

func (p *partition) columnType() column.Type {
	if p.text {
		return column.Type{Kind: record.String}
	}
	return column.Type{Kind: record.Tensor, DType: record.Int64}
}
