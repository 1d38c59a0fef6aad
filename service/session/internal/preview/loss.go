package preview

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/element"
)

const (
	labelsField = "labels"
	noLoss      = -100
	maxRuns     = 40
	// A long run keeps this many characters at each end, since that is where a mask goes wrong.
	runEnd = 80
)

// lossLines spells a sample's tokens in runs that do and do not carry loss, if a step changed its labels.
func lossLines(old, sample record.Sample, spell func([]int64) string) []string {
	labels := sample.Get(labelsField)
	if spell == nil || labels == nil || labels.Kind != record.Tensor || labels.Shape.Rank() != 1 {
		return nil
	}
	if was := old.Get(labelsField); was != nil && was.Equal(*labels) {
		return nil
	}
	at := slices.IndexFunc(sample.Fields, func(f record.Field) bool {
		return f.Name != labelsField && f.Value.Role == record.Tokens && f.Value.Shape == labels.Shape
	})
	if at < 0 {
		return nil
	}
	tokens, count := sample.Fields[at].Value, labels.Shape.Len()
	var lines []string
	var ids []int64
	runs, withLoss := 0, 0
	for i := range count {
		hasLoss, mark := element.Float(*labels, i) != noLoss, "no loss  "
		if hasLoss {
			mark = "   loss  "
			withLoss++
		}
		ids = append(ids, int64(element.Float(tokens, i)))
		if i+1 < count && (element.Float(*labels, i+1) != noLoss) == hasLoss {
			continue
		}
		if runs++; runs <= maxRuns {
			lines = append(lines, mark+quoteEnds(spell(ids)))
		}
		ids = ids[:0]
	}
	if runs > maxRuns {
		lines = append(lines, fmt.Sprintf("and %d more runs", runs-maxRuns))
	}
	heading := fmt.Sprintf("%s of %s tokens carry loss:", humanize.Comma(int64(withLoss)), humanize.Comma(int64(count)))
	return append([]string{heading}, lines...)
}

func quoteEnds(text string) string {
	runes := []rune(text)
	if len(runes) <= 2*runEnd {
		return strconv.Quote(text)
	}
	return fmt.Sprintf("%q ... %q", string(runes[:runEnd]), string(runes[len(runes)-runEnd:]))
}
