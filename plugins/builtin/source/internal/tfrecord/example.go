package tfrecord

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// listKind is the field number of a tf.train.Feature's list. It is 0 if none is set.
type listKind int

const (
	bytesList listKind = iota + 1
	floatList
	int64List
)

func (k listKind) String() string {
	return [...]string{"empty feature", "bytes_list", "float_list", "int64_list"}[k]
}

// feature is one entry of a tf.train.Example. It points into the record.
type feature struct {
	name  []byte
	kind  listKind
	list  []byte
	count int
}

var errNoExample = errors.New("it is not a tf.train.Example; set `raw: true` to read records as bytes")

// eachField shows visit each field of a protobuf message. The value of a length-delimited one comes
// without its length.
func eachField(message []byte, visit func(number protowire.Number, wire protowire.Type, value []byte) error) error {
	for len(message) > 0 {
		number, wire, tagSize := protowire.ConsumeTag(message)
		if tagSize < 0 || wire == protowire.StartGroupType {
			return errNoExample
		}
		size := protowire.ConsumeFieldValue(number, wire, message[tagSize:])
		if size < 0 {
			return errNoExample
		}
		value := message[tagSize:][:size]
		if wire == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if err := visit(number, wire, value); err != nil {
			return err
		}
		message = message[tagSize+size:]
	}
	return nil
}

// eachMessage is eachField for a message whose fields are all length-delimited, and numbered up to last.
func eachMessage(message []byte, last protowire.Number, visit func(protowire.Number, []byte) error) error {
	return eachField(message, func(number protowire.Number, wire protowire.Type, value []byte) error {
		if wire != protowire.BytesType || number > last {
			return errNoExample
		}
		return visit(number, value)
	})
}

// parseExample appends an Example's features, and checks all of them.
func parseExample(features []feature, example []byte) ([]feature, error) {
	err := eachMessage(example, 1, func(_ protowire.Number, entries []byte) error {
		return eachMessage(entries, 1, func(_ protowire.Number, entry []byte) error {
			f, err := parseFeature(entry)
			features = append(features, f)
			return err
		})
	})
	return features, err
}

func parseFeature(entry []byte) (f feature, err error) {
	err = eachMessage(entry, 2, func(number protowire.Number, value []byte) error {
		if number == 1 {
			f.name = value
			return nil
		}
		return eachMessage(value, protowire.Number(int64List), func(kind protowire.Number, list []byte) error {
			f.kind, f.list = listKind(kind), list
			return nil
		})
	})
	if err != nil {
		return f, err
	}
	err = eachField(f.list, func(_ protowire.Number, wire protowire.Type, value []byte) error {
		n := countValues(f.kind, wire, value)
		if f.count += n; n < 0 {
			return errNoExample
		}
		return nil
	})
	return f, err
}

// countValues counts the values, packed or not, in one field of a list. It is -1 for a malformed one.
func countValues(kind listKind, wire protowire.Type, value []byte) (n int) {
	packed := wire == protowire.BytesType
	switch {
	case kind == bytesList && packed:
		return 1
	case kind == floatList && (packed || wire == protowire.Fixed32Type) && len(value)%4 == 0:
		return len(value) / 4
	case kind == int64List && (packed || wire == protowire.VarintType):
		for ; len(value) > 0; n++ {
			_, size := binary.Uvarint(value)
			if size <= 0 {
				return -1
			}
			value = value[size:]
		}
		return n
	}
	return -1
}

// eachRun shows visit the fields of a list that parseFeature has checked.
func (f *feature) eachRun(visit func(values []byte)) {
	_ = eachField(f.list, func(_ protowire.Number, _ protowire.Type, value []byte) error {
		visit(value)
		return nil
	})
}
