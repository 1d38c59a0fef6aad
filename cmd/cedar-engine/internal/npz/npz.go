// Package npz writes a batch as a NumPy archive that loads without pickle.
package npz

import (
	"archive/zip"
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// array is one member of the archive. Its elements are the concatenation of parts.
type array struct {
	name, descr string
	shape       []int
	parts       [][]byte
}

// WriteFile writes the fields to a new file at path.
func WriteFile(path string, fields []record.Field) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	if err = write(buffered, fields); err == nil {
		err = buffered.Flush()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

func write(w io.Writer, fields []record.Field) error {
	archive, taken := zip.NewWriter(w), map[string]bool{}
	flat := record.Sample{Fields: fields}
	record.Schema{}.Flatten(&flat, record.NewAligned)
	for _, field := range flat.Fields {
		for _, a := range arrays(field.Name, field.Value) {
			if taken[a.name] {
				return fmt.Errorf("two arrays would be named %q: rename the field of that name", a.name)
			}
			taken[a.name] = true
			member, err := archive.CreateHeader(&zip.FileHeader{Name: a.name + ".npy", Method: zip.Store})
			if err != nil {
				return err
			}
			for _, part := range slices.Insert(a.parts, 0, a.header()) {
				if _, err := member.Write(part); err != nil {
					return err
				}
			}
		}
	}
	return archive.Close()
}

// header is that of the .npy format, version 1.0, padded so that the elements are aligned.
func (a array) header() []byte {
	const magic, align = "\x93NUMPY\x01\x00", 64
	var shape strings.Builder
	for _, d := range a.shape {
		fmt.Fprintf(&shape, "%d,", d)
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s)}", a.descr, shape.String())
	text += strings.Repeat(" ", -(len(magic)+2+len(text)+1)&(align-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic), uint16(len(text))), text...)
}

// descr is NumPy's code for a type, such as <f4. Its letter is the first of the type's name.
func descr(d record.DType) string { return fmt.Sprintf("<%c%d", d.String()[0], d.Size()) }
