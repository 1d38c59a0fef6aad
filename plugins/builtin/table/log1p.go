package table

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/logarithm"
)

func log1p() op.Operator {
	spec := op.Spec{
		Name: "log1p",
		Doc:  "Replaces each number x by log(1 + x). float64 stays so, and other types become float32. A number of -1 or less is an error.",
	}
	return elementwiseOperator(spec, func(op.Params) (elementwise, error) {
		return elementwise{result: logType, numbers: logarithms}, nil
	})
}

func logType(dtype record.DType) (record.DType, error) {
	if dtype == 0 || dtype == record.Float64 {
		return dtype, nil
	}
	return record.Float32, nil
}

func logarithms(c *op.Chunk, out, v record.Value) error {
	x, err := convertTensor(c, v, out.DType)
	if err != nil {
		return err
	}
	var done int
	if out.DType == record.Float32 {
		done = logarithm.OnePlus32(record.Elements[float32](out), record.Elements[float32](x))
	} else {
		done = logarithm.OnePlus64(record.Elements[float64](out), record.Elements[float64](x))
	}
	if done < v.Shape.Len() {
		bad := load(v.DType, v.Data[done*v.DType.Size():])
		return fmt.Errorf("it holds %s, and log1p needs numbers above -1; put `clip: {min: 0}` first", bad)
	}
	return nil
}
