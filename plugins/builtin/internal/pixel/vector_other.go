package pixel

var useAVX2 = false

func vectorHorizontal(_, _ View, _ *Axis) bool                { return false }
func vectorVertical(_, _ View, _ *Axis, _ int) bool           { return false }
func vectorToFloat(_, _ []byte, _ Format, _ *Norm, _ int) int { return 0 }
func vectorSplit(_, _ []byte, _ Format, _ int) int            { return 0 }
func vectorGray(_, _ []byte, _ Format, _ int) int             { return 0 }
func vectorMirror(_, _ View, _ bool) int                      { return 0 }
