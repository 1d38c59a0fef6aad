package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

const day = 24 * time.Hour

// What a clock counts. The words are stored in indexes.
const (
	sinceEpoch = "a date or timestamp"
	elapsed    = "a time or duration"
)

// clock says what a column's integers count. It is zero for plain ones.
type clock struct {
	Counts string        `json:"counts"`
	Unit   time.Duration `json:"unit"`
}

func (n node) clock() clock {
	switch t := n.LogicalType.Value.(type) {
	case *format.DateType:
		return clock{sinceEpoch, day}
	case *format.TimestampType:
		return clock{sinceEpoch, unitOf(t.Unit)}
	case *format.TimeType:
		return clock{elapsed, unitOf(t.Unit)}
	}
	switch {
	case n.Type.V == format.Int96:
		return clock{sinceEpoch, time.Nanosecond}
	case !n.ConvertedType.Valid:
		return clock{}
	}
	return map[deprecated.ConvertedType]clock{
		deprecated.Date:            {sinceEpoch, day},
		deprecated.TimestampMillis: {sinceEpoch, time.Millisecond},
		deprecated.TimestampMicros: {sinceEpoch, time.Microsecond},
		deprecated.TimeMillis:      {elapsed, time.Millisecond},
		deprecated.TimeMicros:      {elapsed, time.Microsecond},
	}[n.ConvertedType.V]
}

// unitOf takes a unit that the format does not have yet for the finest.
func unitOf(u format.TimeUnit) time.Duration {
	if u.Value == nil {
		return time.Nanosecond
	}
	return u.Value.Duration()
}

// rescale converts an int64 to a finer unit.
func (c clock) rescale(bits uint64, to clock) (uint64, error) {
	n, factor := int64(bits), int64(c.Unit/to.Unit)
	if factor == 0 || n > math.MaxInt64/factor || n < math.MinInt64/factor {
		return 0, fmt.Errorf("another file counts it in units of %v, in which %d of %v does not fit 64 bits; write the files with one unit", to.Unit, n, c.Unit)
	}
	return uint64(n * factor), nil
}

var errInt96 = errors.New("its INT96 timestamp lies outside the years 1678 to 2261, which nanoseconds can count; " +
	"write it in microseconds, or leave it out of `columns`")

// int96Nanoseconds counts from 1970.
func int96Nanoseconds(stored []byte) (bits uint64, ok bool) {
	const unixEpochDay, mostDays = 2440588, math.MaxInt64/int64(day) - 1
	days := int64(int32(binary.LittleEndian.Uint32(stored[8:]))) - unixEpochDay
	return uint64(days*int64(day)) + binary.LittleEndian.Uint64(stored), days >= -mostDays && days <= mostDays
}
