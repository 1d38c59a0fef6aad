package plugintest

import (
	"strings"
	"testing"
)

func FuzzCases(f *testing.F) {
	f.Add("version: 1\ncases:\n- {input: {x: {uint8: [[1, 2]], shape: [2], role: image}, y: &y [1.5, a]}, children: [{y: *y}]}")
	f.Add("version: 1\ncases:\n- {seed: 1, params: {a: 1}, input: {key: k}, output: {x: {float16: any, shape: [0]}}}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file") {
			t.Skip("it would read the machine's files")
		}
		s, err := (&parser{path: "cases.yaml", budget: 1 << 16}).parse([]byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "cases.yaml") {
				t.Errorf("the error names no file: %v", err)
			}
			return
		}
		for _, c := range s.cases {
			for _, f := range c.input.Fields {
				if n, known := f.Value.Type().Size(); known && n != len(f.Value.Data) {
					t.Errorf("%s has %d bytes", f.Value.Type(), len(f.Value.Data))
				}
			}
		}
	})
}
