package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

const feederSection, readerSection = "Feeder or lane", "Shard reader"

// section is work that one goroutine does, or that one lock guards. A lock's section is the whole of the functions
// that take it, and counts as one even where each batch, size of buffer or part of a table has its own.
type section struct {
	name string
	// A profile's sample counts if its stack has a function that ends in one of inside, and none of outside.
	inside, outside []string
}

var sections = []section{
	{name: feederSection, inside: []string{"(*run).feedSlots", "(*run).feedLanes", "(*lane).fill"}},
	{name: readerSection, inside: []string{"(*Segments).loadNext"}},
	{name: "Consumer", inside: []string{"main.train"}},
	{
		name:    "Executor's mutex",
		inside:  []string{"(*run).completeAndTake", "(*run).submit", "(*run).next", "(*run).await", "(*lane).orderAhead"},
		outside: []string{"(*worker).endTask", "(*worker).finish", "(*lane).cut"},
	},
	// Clearing a new buffer holds up at most the one batch that it is for, of the dozens in the making.
	{name: "Batch's mutex", inside: []string{"(*Builder).place", "(*Builder).Slot"}, outside: []string{"runtime.makeslice"}},
	{
		name:    "Budget and pool",
		inside:  []string{"(*Budget).Charge", "(*Budget).Fits", "(*Arena).Reserve", "(*Pool).get", "(*Pool).Free"},
		outside: []string{"runtime.makeslice"},
	},
	{name: "Segments and open files", inside: []string{"(*Segments).use", "(*Segments).unpin", "]).hold", "]).release"}},
	{name: "CPU grants", inside: []string{"Cores.Acquire", "Cores.Release"}},
	{name: "Cache's index", inside: []string{"(*memoryPartition).get", "(*diskPartition).find", "keyReader.get", "(*View).Claim"}},
}

// split adds up the CPU nanoseconds of each section.
func split(data []byte) (map[string]float64, error) {
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, err
	}
	spent := map[string]float64{}
	for _, sample := range p.Sample {
		for _, s := range sections {
			if calls(sample, s.inside) && !calls(sample, s.outside) {
				spent[s.name] += float64(sample.Value[len(sample.Value)-1])
			}
		}
	}
	if len(spent) == 0 {
		return nil, errors.New("the profile shows no section; measure for longer, or correct the functions' names")
	}
	return spent, nil
}

func calls(sample *profile.Sample, functions []string) bool {
	for _, location := range sample.Location {
		for _, line := range location.Line {
			if slices.ContainsFunc(functions, func(name string) bool { return strings.HasSuffix(line.Function.Name, name) }) {
				return true
			}
		}
	}
	return false
}
