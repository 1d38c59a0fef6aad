package scaffold

import (
	"context"
	"log/slog"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image"
	"github.com/cedar-engine/cedar-engine/plugins/plugintest"
)

// Tester tests the plugin in its real host, on the pixels that a pipeline's image.decode would give it.
func (p Plugin) Tester(ctx context.Context, log *slog.Logger) (plugintest.Tester, error) {
	var catalog op.Catalog
	if err := catalog.Add("", image.Provider()); err != nil {
		return plugintest.Tester{}, err
	}
	decode, _ := catalog.Operator("image.decode")
	params, err := op.NewParams(decode.Spec.Params, nil)
	if err != nil {
		return plugintest.Tester{}, err
	}
	in := record.Schema{}.With("image", record.Type{Kind: record.Bytes})
	step, err := decode.Bind(op.Config{ID: decode.Spec.Name, Params: params, In: in, Env: op.Env{Log: log}})
	return plugintest.Tester{Open: p.Open, Log: log, Decode: func(file []byte) (record.Value, error) {
		c := &op.Chunk{Items: make([]op.Item, 1)}
		it := &c.Items[0]
		it.Set("image", record.NewBytes(file))
		if err := step.Kernel.Run(ctx, c); err != nil {
			return record.Value{}, err
		}
		return *it.Get("image"), it.Err
	}}, err
}
