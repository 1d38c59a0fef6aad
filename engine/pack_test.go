package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
)

// carried shows each row's fields, but for those that pack always writes.
func carried(l *engine.Loader) string {
	batches, err := readEpoch(l)
	if err != nil {
		return "error: " + err.Error()
	}
	var rows []string
	for _, b := range batches {
		var fields []string
		for _, field := range b.Fields {
			if !slices.Contains([]string{"key", "tokens", "positions", "segment_ids"}, field.Name) {
				fields = append(fields, field.Name+"="+show(field.Value))
			}
		}
		rows = append(rows, strings.Join(fields, " "))
	}
	return strings.Join(rows, "; ")
}

func TestPackCarriesFieldsWithAValueForEachToken(t *testing.T) {
	f := newTables(t)
	for i, c := range []struct{ first, second, steps, want string }{
		{`"labels": [-100, 2, 3]`, `"labels": [-100, 5]`, "{pack: 4}", "labels=[-100 2 3 -100]; labels=[5 -100 -100 -100]"},
		{`"keep": [true, false, true], "s": "abc"`, `"keep": [false, true], "s": "de"`, "{pack: 6}", "keep=u[1 0 1 0 1 0]"},
		{`"spans": [[1, 2], [3, 4], [5, 6]]`, `"spans": [[7, 8], [9, 10]]`, "{pack: 6}", "spans=[1 2 3 4 5 6 7 8 9 10 0 0]"},
		{`"n": 1`, `"n": 2`, "{pack: {length: 6, drop_last: true}}", "error: 5 tokens do not fill one row of 6"},
		{`"labels": 1`, `"labels": 0`, "{pack: 6}", ""},
		{`"tags": [1, 2, 3]`, `"tags": [1]`, "{pack: 6}", ""},
		{`"tags": [1]`, `"tags": [1, 2]`, "{pack: 1}", "; ; ; ; "},
		{`"tags": [1, 2, 3]`, `"tags": [1]`, "{pack: 3}", `error: "tags" has 1 values for 2 tokens`},
		{`"labels": [1, 2]`, `"labels": [1, 2]`, "{pack: 6}", `error: "labels" has 2 values for 3 tokens`},
		{`"labels": [1, 2]`, `"labels": [1, 2]`, "{pack: {length: 6, fields: []}}", ""},
		{`"a": [1, 2, 3], "b": [1, 2, 3]`, `"a": [4, 5], "b": [4, 5]`, "{pack: {length: 5, fields: [b]}}", "b=[1 2 3 4 5]"},
		{`"loss_mask": [0, 1, 1]`, `"n": 1`, "{pack: 6}", "error: but not in this one"},
		{`"n": 1`, `"loss_mask": [0, 1]`, "{pack: 6}", "error: earlier ones lack it"},
		{`"labels": [1, 2, 3]`, `"labels": [4, 5]`, "{cast: uint16, field: labels}, {pack: 6}", "error: cast it to int64"},
	} {
		name := fmt.Sprint("case", i)
		f.write(name, `{"tokens": [1, 2, 3], `+c.first+"}", `{"tokens": [4, 5], `+c.second+"}")
		got := carried(f.open("jsonl: "+name, c.steps, engine.Options{}))
		if message, fails := strings.CutPrefix(c.want, "error: "); got != c.want && (!fails || !strings.Contains(got, message)) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestPackedFieldsStayWithTheirTokensAcrossAnyResume(t *testing.T) {
	f, random := newTables(t), rand.New(rand.NewPCG(1, 2))
	var lines []string
	for range 60 {
		row := map[string][]int{"tokens": {}, "labels": {}, "score": {}, "tags": make([]int, 9)}
		for range 1 + random.IntN(8) {
			token := 1 + random.IntN(1000)
			row["tokens"], row["labels"], row["score"] = append(row["tokens"], token), append(row["labels"], token-100), append(row["score"], 2*token)
		}
		line, _ := json.Marshal(row)
		lines = append(lines, string(line))
	}
	f.write("random", lines...)
	for _, steps := range []string{"shuffle, {pack: 5}, {batch: 3}", "shuffle, {pack: {length: 7, split: false}}, {batch: 3}",
		"shuffle, {pack: {length: 12, fit: best, window: 3}}, {batch: 3}"} {
		whole, err := readEpoch(f.open("jsonl: random", steps, engine.Options{}))
		if err != nil {
			t.Fatal(err)
		}
		var state []byte
		for n, want := range whole {
			l := f.open("jsonl: random", steps, engine.Options{})
			if state != nil {
				if err := l.Restore(state, true); err != nil {
					t.Fatal(err)
				}
			}
			b, err := l.Next(context.Background())
			if err != nil {
				t.Fatal(err)
			}
			if state, err = l.Checkpoint(); err != nil || !b.Get("tokens").Equal(*want.Get("tokens")) || b.Get("tags") != nil {
				t.Fatalf("%s: batch %d differs: %v", steps, n, err)
			}
			labels, score := record.Elements[int64](*b.Get("labels")), record.Elements[int64](*b.Get("score"))
			for i, token := range record.Elements[int64](*b.Get("tokens")) {
				if labels[i] != token-100 || score[i] != 2*token {
					t.Fatalf("%s: batch %d has token %d with label %d and score %d", steps, n, token, labels[i], score[i])
				}
			}
		}
	}
}
