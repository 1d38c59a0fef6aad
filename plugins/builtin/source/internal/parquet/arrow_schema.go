package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/ipc"
)

// arrowColumns is the leaves of an Arrow file, and for each where it is stored.
type arrowColumns struct {
	leaves []leaf
	stored []arrowLeaf
}

// columnsOf goes by way of the Parquet schema of the same table, so that both formats give the same fields.
func columnsOf(schema *ipc.Schema, columns []string) (arrowColumns, error) {
	elements := []format.SchemaElement{group("", format.Required, len(schema.Fields), nil)}
	for _, f := range schema.Fields {
		elements = appendElements(elements, f.Name, f.Plain())
	}
	leaves, err := leavesOf(elements)
	if err != nil {
		return arrowColumns{}, err
	}
	w := walkArrow(schema)
	for i, stored := range w.leaves {
		l := &leaves[i]
		switch stored.Type {
		case ipc.Date, ipc.Timestamp:
			l.Clock = clock{sinceEpoch, stored.Unit}
		case ipc.Time:
			l.Clock = clock{elapsed, stored.Unit}
		case ipc.Struct: // It has no members, as the arguments of a tool that takes none.
			l.JSON = l.inListOfObjects()
		default:
		}
		unreadable := stored.Type == ipc.Union || stored.Type == ipc.Interval || stored.Scale < 0
		if unreadable && column.Chosen(columns, l.Name) {
			return arrowColumns{}, fmt.Errorf("column %q is a union, an interval or a decimal of negative scale, which cannot be read; "+
				"convert it, or list the others in `columns`", l.Name)
		}
	}
	w.mark(leaves)
	return arrowColumns{leaves, w.leaves}, nil
}

func group(name string, repetition format.FieldRepetitionType, children int, meaning format.LogicalTypeValue) format.SchemaElement {
	return format.SchemaElement{
		Name: name, RepetitionType: thrift.New(repetition), NumChildren: thrift.New(int32(children)), LogicalType: format.LogicalType{Value: meaning},
	}
}

func appendElements(elements []format.SchemaElement, name string, f *ipc.Field) []format.SchemaElement {
	switch {
	case isArrowLeaf(f):
		e := format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Optional)}
		e.Type.V, e.LogicalType.Value = parquetType(f)
		e.Type.Valid = true
		return append(elements, e)
	case f.Type == ipc.Map:
		entry := f.Children[0]
		elements = append(elements, group(name, format.Optional, 1, &format.MapType{}), group("key_value", format.Repeated, 2, nil))
		return appendElements(appendElements(elements, "key", entry.Children[0].Plain()), "value", entry.Children[1].Plain())
	case f.Type.IsList():
		elements = append(elements, group(name, format.Optional, 1, &format.ListType{}), group("list", format.Repeated, 1, nil))
		return appendElements(elements, "element", f.Children[0].Plain())
	}
	elements = append(elements, group(name, format.Optional, len(f.Children), nil))
	for _, child := range f.Children {
		elements = appendElements(elements, child.Name, child.Plain())
	}
	return elements
}

func parquetType(f *ipc.Field) (format.Type, format.LogicalTypeValue) {
	switch {
	case f.Type == ipc.Null || f.Type == ipc.Struct:
		return format.Int32, &format.NullType{}
	case f.Type == ipc.Bool:
		return format.Boolean, nil
	case f.Type == ipc.Int || f.Unit != 0:
		return format.Int64, &format.IntType{BitWidth: int8(8 * f.Width), IsSigned: f.Signed || f.Unit != 0}
	case f.Type == ipc.Float && f.Width == 2:
		return format.FixedLenByteArray, &format.Float16Type{}
	case f.Type == ipc.Float && f.Width == 4:
		return format.Float, nil
	case f.Type == ipc.Float:
		return format.Double, nil
	case f.Type == ipc.Decimal:
		return format.FixedLenByteArray, &format.DecimalType{Scale: int32(f.Scale)}
	case f.Type.IsText() && f.Extension == "arrow.json":
		return format.ByteArray, &format.JsonType{}
	case f.Type.IsText():
		return format.ByteArray, &format.StringType{}
	}
	return format.ByteArray, nil
}

// withNulls returns the leaves with what the scanned batches say of their nulls.
func (c arrowColumns) withNulls(s *ipc.Scanner) []leaf {
	leaves := make([]leaf, len(c.leaves))
	for i, l := range c.leaves {
		for _, f := range c.stored[i].fields {
			l.HasNulls = l.HasNulls || s.Counts(f).Nulls > 0
		}
		l.Nullable, l.AllNull = l.HasNulls || l.Untyped, l.Untyped || s.Counts(c.stored[i].Field).Values == 0
		leaves[i] = l
	}
	return leaves
}
