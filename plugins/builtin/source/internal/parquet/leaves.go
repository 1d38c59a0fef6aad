package parquet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

const maxNesting = 64

// leaf is a stored column, under the name of its field.
type leaf struct {
	Name string `json:"name"`
	column.Type
	Clock clock `json:"clock,omitzero"`
	// AllNull means that the file has no value in it, and Untyped that its writer gave it no type either.
	AllNull bool `json:"all_null,omitzero"`
	Untyped bool `json:"untyped,omitzero"`
	// Nullable means that some value, or something around it, may be null, and HasNulls that one is known to be.
	Nullable bool    `json:"nullable,omitzero"`
	HasNulls bool    `json:"has_nulls,omitzero"`
	Tensor   *tensor `json:"tensor,omitzero"`
	// JSON means that it has the JSON type and lies in a list of objects, and so is parsed.
	JSON bool `json:"json,omitzero"`
	// PathField names the files to read where the bytes of an image or of audio are null.
	PathField string `json:"path_field,omitzero"`

	// The rest says how it is stored.
	Structs  []enclosing `json:"structs,omitzero"` // outermost first
	Physical format.Type `json:"physical"`
	Length   int         `json:"length,omitzero"` // of a fixed-length array
	// Lists holds, for each list around it, the definition level at which that list has an item.
	Lists   []uint8 `json:"lists,omitzero"`
	Defined uint8   `json:"defined,omitzero"` // the definition level of a value
	Decimal bool    `json:"decimal,omitzero"`
	Scale   int     `json:"scale,omitzero"` // of a decimal
}

// node is an element of the schema, and what lies below it.
type node struct {
	*format.SchemaElement
	children []node
}

func leavesOf(elements []format.SchemaElement) ([]leaf, error) {
	root, _, err := parseTree(elements, 0)
	var leaves []leaf
	for _, child := range root.children {
		leaves = child.appendLeaves(leaves, leaf{Name: find.FieldName(child.Name)})
	}
	for i := range leaves {
		if leaves[i].Depth > column.MaxDepth {
			return nil, fmt.Errorf("column %q is nested in more than the limit of %d lists", leaves[i].Name, column.MaxDepth)
		}
	}
	return leaves, err
}

// checkNames refuses two chosen columns or structs of one name, such as a column "a.b" and the member b of a.
func checkNames(leaves []leaf, columns []string) error {
	type place struct {
		parent int // the length of its path
		leaf   int // or -1 for a struct
	}
	seen := make(map[string]place, len(leaves))
	for i := range leaves {
		l, parent := &leaves[i], 0
		for depth := 0; depth <= len(l.Structs) && column.Chosen(columns, l.Name); depth++ {
			name, here := l.Name, place{parent, i}
			if depth < len(l.Structs) {
				name, here.leaf = l.Name[:l.Structs[depth].End], -1
			}
			if other, ok := seen[name]; ok && other != here {
				return fmt.Errorf("two columns have the name %q; rename one, or list the others in `columns`", name)
			}
			seen[name], parent = here, len(name)
		}
	}
	return nil
}

func parseTree(elements []format.SchemaElement, depth int) (n node, rest []format.SchemaElement, err error) {
	if len(elements) == 0 || depth > maxNesting {
		return n, nil, fmt.Errorf("its schema is damaged, or nested deeper than the limit of %d", maxNesting)
	}
	n, rest = node{SchemaElement: &elements[0]}, elements[1:]
	for range n.NumChildren.V {
		var child node
		if child, rest, err = parseTree(rest, depth+1); err != nil {
			return n, nil, err
		}
		n.children = append(n.children, child)
	}
	return n, rest, nil
}

func (n node) is(converted ...deprecated.ConvertedType) bool {
	return n.ConvertedType.Valid && slices.Contains(converted, n.ConvertedType.V)
}

func annotated[T format.LogicalTypeValue](n node) (T, bool) {
	t, ok := n.LogicalType.Value.(T)
	return t, ok
}

// enter adds the levels that n contributes.
func (l leaf) enter(n node) leaf {
	if n.RepetitionType.V != format.Required {
		l.Defined++
	}
	if n.RepetitionType.V == format.Repeated {
		l.Lists = append(slices.Clone(l.Lists), l.Defined)
		l.Depth++
	}
	l.Nullable = l.Nullable || n.RepetitionType.V == format.Optional
	return l
}

// appendLeaves leaves out of names the levels that only wrap a list's or a map's items.
func (n node) appendLeaves(leaves []leaf, l leaf) []leaf {
	l = l.enter(n)
	if len(n.children) == 0 {
		if n.Type.Valid {
			leaves = append(leaves, n.typed(l))
		}
		return leaves
	}
	_, isList := annotated[*format.ListType](n)
	_, isMap := annotated[*format.MapType](n)
	if isList = isList || n.is(deprecated.List); len(n.children) == 1 && (isList || isMap || n.is(deprecated.Map, deprecated.MapKeyValue)) {
		items := n.children[0]
		// Old writers make the repeated group the item itself, and show that by its name.
		if isList && len(items.children) == 1 && items.Name != "array" && !strings.HasSuffix(items.Name, "_tuple") {
			return items.children[0].appendLeaves(leaves, l.enter(items))
		}
		return items.appendLeaves(leaves, l)
	}
	embedded := n.isEmbeddedFile()
	if !embedded {
		l.Structs = append(slices.Clone(l.Structs), enclosing{End: len(l.Name), Depth: l.Depth, Defined: l.Defined})
	}
	for _, child := range n.children {
		inner := l
		if child.Name == "bytes" && embedded {
			inner.PathField = l.Name + ".path"
		} else {
			inner.Name += "." + child.Name
		}
		leaves = child.appendLeaves(leaves, inner)
	}
	return leaves
}

// isEmbeddedFile recognizes Hugging Face's image or audio, whose bytes take the column's own name.
func (n node) isEmbeddedFile() bool {
	has := func(name string) bool {
		return slices.ContainsFunc(n.children, func(child node) bool { return child.Name == name && len(child.children) == 0 })
	}
	return len(n.children) == 2 && has("bytes") && has("path")
}

func (l *leaf) inListOfObjects() bool {
	return len(l.Structs) > 0 && l.Structs[len(l.Structs)-1].Depth > 0
}

func (n node) typed(l leaf) leaf {
	_, l.Untyped = annotated[*format.NullType](n)
	l.Kind, l.Clock = record.Tensor, n.clock()
	l.Physical, l.Length = n.Type.V, int(n.TypeLength.V)
	if l.Untyped && l.PathField != "" {
		l.Kind = record.Bytes
		return l
	}
	if decimal, ok := annotated[*format.DecimalType](n); ok {
		return l.asDecimal(decimal.Scale)
	} else if n.is(deprecated.Decimal) {
		return l.asDecimal(n.Scale.V)
	}
	switch n.Type.V {
	case format.Boolean:
		l.DType = record.Bool
	case format.Int32, format.Int64:
		l.DType = n.integerType()
	case format.Int96:
		l.DType = record.Int64
	case format.Float:
		l.DType = record.Float32
	case format.Double:
		l.DType = record.Float64
	default:
		l.Kind, l.DType = n.binaryType()
		_, isJSON := annotated[*format.JsonType](n)
		l.JSON = (isJSON || n.is(deprecated.Json)) && l.inListOfObjects()
	}
	return l
}

func (l leaf) asDecimal(scale int32) leaf {
	l.DType, l.Decimal, l.Scale = record.Float64, true, int(min(max(scale, 0), mostScale))
	if l.Scale == 0 {
		l.DType = record.Int64
	}
	return l
}

func (n node) integerType() record.DType {
	unsigned, signed := []record.DType{record.Uint8, record.Uint16, record.Uint32, record.Uint64}, []record.DType{record.Int8, record.Int16, record.Int32, record.Int64}
	if t, ok := annotated[*format.IntType](n); ok {
		if at := slices.Index([]int8{8, 16, 32, 64}, t.BitWidth); at >= 0 && t.IsSigned {
			return signed[at]
		} else if at >= 0 {
			return unsigned[at]
		}
	}
	if at := int(n.ConvertedType.V - deprecated.Uint8); n.ConvertedType.Valid && at >= 0 && at < 8 {
		return slices.Concat(unsigned, signed)[at]
	}
	if n.Type.V == format.Int32 {
		return record.Int32
	}
	return record.Int64
}

func (n node) binaryType() (record.Kind, record.DType) {
	switch n.LogicalType.Value.(type) {
	case *format.Float16Type:
		return record.Tensor, record.Float16
	case *format.StringType, *format.EnumType, *format.JsonType:
		return record.String, 0
	}
	if n.is(deprecated.UTF8, deprecated.Enum, deprecated.Json) {
		return record.String, 0
	}
	return record.Bytes, 0
}
