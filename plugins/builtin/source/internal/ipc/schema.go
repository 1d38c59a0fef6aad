package ipc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Type is the tag of a field's type, as in Arrow's Schema.fbs.
type Type uint8

// The types.
const (
	Null Type = iota + 1
	Int
	Float
	Binary
	String
	Bool
	Decimal
	Date
	Time
	Timestamp
	Interval
	List
	Struct
	Union
	FixedBinary
	FixedList
	Map
	Duration
	LargeBinary
	LargeString
	LargeList
	RunEncoded
	BinaryView
	StringView
	ListView
	LargeListView
)

// IsList reports whether the type's values are lists of its one child. A map is a list of entries.
func (t Type) IsList() bool {
	return t == List || t == LargeList || t == FixedList || t == Map || t == ListView || t == LargeListView
}

// The slots of the flatbuffer tables in Schema.fbs.
const (
	schemaEndianness = 0
	schemaFields     = 1
	schemaMetadata   = 2

	fieldName       = 0
	fieldTypeTag    = 2
	fieldType       = 3
	fieldDictionary = 4
	fieldChildren   = 5
	fieldMetadata   = 6

	encodingID   = 0
	encodingType = 1
)

// Schema describes a table.
type Schema struct {
	Fields   []*Field
	Metadata map[string]string
	// dictionaries has the field of each dictionary's values, by id.
	dictionaries map[int64]*Field
}

// Field is a column, or a part of one. If it is stored as a dictionary, it describes the values.
type Field struct {
	Name string
	Type Type
	// Width is the bytes of a value of fixed size or of an offset, or the items of a FixedList.
	Width    int
	Signed   bool
	Scale    int           // of a Decimal
	Unit     time.Duration // of a Date, a Time, a Timestamp or a Duration
	Children []*Field
	// Extension names a meaning that the writer gave to the type.
	Extension, ExtensionMetadata string

	dense        bool // of a Union
	dictionaryID int64
	// index is the type of the indexes into the dictionary, or nil if there is none.
	index *Field
}

// ParseSchema reads a message that holds a schema, as Parquet's footers store it.
func ParseSchema(message []byte) (_ *Schema, err error) {
	defer guard(&err)
	return schemaOf(rootOf(bytes.TrimPrefix(message, []byte(continuation))[4:]).slot(messageHeader)), nil
}

// schemaParser bounds its work by the size of the schema, whose tables may share their children and names.
type schemaParser struct {
	schema    *Schema
	allowance int
}

func schemaOf(table flat) *Schema {
	if table.number(schemaEndianness, 2, 0) != 0 {
		must(errors.New("its numbers are big-endian; read it with pyarrow, and write it again"))
	}
	p := schemaParser{&Schema{dictionaries: map[int64]*Field{}}, 16 * len(table.buf)}
	p.schema.Metadata = p.metadata(table.slot(schemaMetadata))
	p.schema.Fields = p.fields(table.slot(schemaFields), 0)
	return p.schema
}

func (p *schemaParser) text(f flat) string {
	const leastCost = 64
	text := f.vector(1)
	p.allowance -= leastCost + len(text)
	require(p.allowance >= 0, "its schema has more fields than it has room for")
	return string(text)
}

func (p *schemaParser) metadata(pairs flat) map[string]string {
	all := map[string]string{}
	for pair := range pairs.tables() {
		all[p.text(pair.slot(0))] = p.text(pair.slot(1))
	}
	return all
}

func (p *schemaParser) fields(list flat, depth int) (fields []*Field) {
	for table := range list.tables() {
		if depth >= MaxNesting {
			must(fmt.Errorf("its schema is damaged, or nested deeper than the limit of %d", MaxNesting))
		}
		f := &Field{Name: p.text(table.slot(fieldName)), Type: Type(table.number(fieldTypeTag, 1, 0))}
		f.Children = p.fields(table.slot(fieldChildren), depth+1)
		f.readType(table.slot(fieldType))
		metadata := p.metadata(table.slot(fieldMetadata))
		f.Extension, f.ExtensionMetadata = metadata["ARROW:extension:name"], metadata["ARROW:extension:metadata"]
		if encoding := table.slot(fieldDictionary); encoding.present() {
			p.encode(f, encoding)
		}
		fields = append(fields, f)
	}
	return fields
}

func (p *schemaParser) encode(f *Field, encoding flat) {
	f.dictionaryID = encoding.number(encodingID, 8, 0)
	other := p.schema.dictionaries[f.dictionaryID]
	require(other == nil || other.Type == f.Type && other.Width == f.Width && len(f.Children) == 0, "two columns of different types share a dictionary")
	p.schema.dictionaries[f.dictionaryID] = new(*f)
	f.index = &Field{Type: Int, Width: 4, Signed: true}
	if t := encoding.slot(encodingType); t.present() {
		f.index.readType(t)
	}
}

func (f *Field) readType(t flat) {
	units := []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}
	switch f.Type {
	case Int:
		f.Width, f.Signed = widthOf(t.number(0, 4, 0), 8, 16, 32, 64), t.number(1, 1, 0) != 0
	case Float:
		f.Width = []int{2, 4, 8}[t.number(0, 2, 0)]
	case Decimal:
		f.Width, f.Scale = widthOf(t.number(2, 4, 128), 32, 64, 128, 256), int(t.number(1, 4, 0))
	case Date:
		f.Width, f.Unit = 8, time.Millisecond
		if t.number(0, 2, 1) == 0 {
			f.Width, f.Unit = 4, 24*time.Hour
		}
	case Time:
		f.Width, f.Unit = widthOf(t.number(1, 4, 32), 32, 64), units[t.number(0, 2, 1)]
	case Timestamp:
		f.Width, f.Unit = 8, units[t.number(0, 2, 0)]
	case Duration:
		f.Width, f.Unit = 8, units[t.number(0, 2, 1)]
	case FixedBinary, FixedList:
		f.Width = int(t.number(0, 4, 0))
	case Binary, String, List, Map, ListView:
		f.Width = 4
	case LargeBinary, LargeString, LargeList, LargeListView:
		f.Width = 8
	case Union:
		f.dense = t.number(0, 2, 0) != 0
	case Null, Bool, Interval, Struct, RunEncoded, BinaryView, StringView:
	default:
		must(fmt.Errorf("column %q is damaged, or has a type that is newer than this engine", f.Name))
	}
	require(f.Width >= 0 && f.hasItsChildren(), "its schema has an impossible type")
}

func widthOf(bits int64, allowed ...int64) int {
	require(slices.Contains(allowed, bits), "its schema has a number of an impossible size")
	return int(bits / 8)
}

func (f *Field) hasItsChildren() bool {
	switch {
	case f.Type == Map:
		return len(f.Children) == 1 && f.Children[0].Type == Struct && len(f.Children[0].Children) == 2
	case f.Type.IsList():
		return len(f.Children) == 1
	case f.Type == RunEncoded:
		return len(f.Children) == 2 && f.Children[0].Type == Int && f.Children[0].index == nil
	}
	return f.Type == Struct || f.Type == Union || len(f.Children) == 0
}
