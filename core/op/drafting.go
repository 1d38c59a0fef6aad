package op

// Drafting is a step's part in a draft, for which a file stays encoded until a later step knows at what size it is needed.
// It concerns the first field that the step reads. The plan finds the steps of each draft, and sets their Config.Drafted.
type Drafting uint8

// The parts that a step can have.
const (
	// StartsDraft is that of a decoder whose parameter draft is set, and OffersDraft that of one whose is not.
	StartsDraft Drafting = iota + 1
	OffersDraft
	// KeepsDraft means that the step needs no pixels, and leaves the file encoded.
	KeepsDraft
	// EndsDraft means that the step knows the size, and decodes the file.
	EndsDraft
)
