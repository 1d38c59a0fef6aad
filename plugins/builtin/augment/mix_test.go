package augment

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

// batchOf fills each image with 100 times its label.
func batchOf(f picture.Format, labels ...int64) record.Sample {
	images := noise(f, len(labels), 50, 40)
	size := len(images.Data) / len(labels)
	for i, label := range labels {
		level := []byte{byte(100 * label)}
		if f.DType == record.Float32 {
			level = record.NewScalar(100 * float32(label)).Data
		}
		copy(images.Data[i*size:], bytes.Repeat(level, size/len(level)))
	}
	return sampleOf(images, record.Field{Name: "label", Value: record.NewTensor(labels, len(labels))})
}

func TestSoftLabelsGiveTheSharesOfThePixels(t *testing.T) {
	for _, name := range []string{"image.mixup", "image.cutmix"} {
		for _, f := range formats {
			for _, labels := range [][]int64{{2}, {0, 1, 2, 2, 0}} {
				for _, it := range step(name, params{"num_classes": 3}).run(t, batchOf(f, labels...), 10) {
					images, soft := *it.Get("image"), floats(it.Get("label").Data)
					at, size := numbers(images), images.Shape.Len()/len(labels)
					for i := range labels {
						mean, row := 0.0, soft[3*i:]
						for j := range size {
							mean += at(i*size+j) / float64(size)
						}
						if math.Abs(mean-float64(100*row[1]+200*row[2])) > 0.501 || math.Abs(float64(row[0]+row[1]+row[2])-1) > 1e-6 {
							t.Fatalf("%s on %v: the mean is %v, but the labels are %v", name, f, mean, row[:3])
						}
					}
				}
			}
		}
	}
}

func TestALabelOutOfRangeFails(t *testing.T) {
	for _, label := range []int64{-1, 2} {
		s := batchOf(formats[0], 0, label)
		err := runSeeds(t, step("image.mixup", params{"num_classes": 2}).mustBind(t, s).Kernel, s, 1)[0].Err
		if err == nil || !strings.Contains(err.Error(), "from 0 to 1") {
			t.Errorf("label %d: %v", label, err)
		}
	}
}
