package wasmhost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

// hostFunction is an import. It takes i32 arguments from the stack, and leaves its result there.
type hostFunction struct {
	params, results int
	call            func(in *instance, stack []uint64) error
}

var imports = map[string]hostFunction{
	"reply": {1, 1, (*instance).hostReply},
	"fail":  {3, 0, (*instance).hostFail},
	"panic": {5, 0, (*instance).hostPanic},
	"log":   {3, 0, (*instance).hostLog},
	"asset": {4, 1, (*instance).hostAsset},

	"file_size":   {1, 0, withFile((*listing).hostSize)},
	"file_read":   {2, 1, withFile((*listing).hostRead)},
	"file_record": {1, 0, withFile((*listing).hostRecord)},
	"log_sample":  {4, 0, (*instance).hostLogSample},
}

var hostModules = map[string]map[string]hostFunction{abiModule: imports, getrandomModule: getrandomImports}

var errOutOfTurn = errors.New("the plugin called it when the host expected no such call")

func (f hostFunction) signature() wf.Signature {
	i32 := []wf.ValueType{wf.I32}
	return wf.Signature{Params: slices.Repeat(i32, f.params), Results: slices.Repeat(i32, f.results)}
}

func defineImports(ctx context.Context, runtime wazero.Runtime, module string, functions map[string]hostFunction) error {
	builder := runtime.NewHostModuleBuilder(module)
	for name, f := range functions {
		call := api.GoFunc(func(ctx context.Context, stack []uint64) {
			in := ctx.Value(instanceKey{}).(*instance)
			// The metered guest checks for an interrupt as soon as an import returns.
			if err := f.call(in, stack); err != nil {
				in.interrupt(fmt.Errorf("bad call of %s: %w", name, err))
			}
		})
		builder.NewFunctionBuilder().WithGoFunction(call, f.signature().Params, f.signature().Results).Export(name)
	}
	_, err := builder.Instantiate(ctx)
	return err
}

func (in *instance) hostReply(stack []uint64) error {
	if in.caller == nil || in.interruption() != nil {
		return errOutOfTurn
	}
	next, err := in.caller.reply(in.memory.from(stack[0]))
	if err != nil {
		in.interrupt(err)
	}
	stack[0] = api.EncodeI32(next)
	return nil
}

func (in *instance) hostFail(stack []uint64) error {
	if in.caller == nil {
		return errOutOfTurn
	}
	message, err := in.memory.view(stack[1], stack[2])
	if err != nil {
		return err
	}
	return in.caller.fail(uint32(stack[0]), errors.New(guestText(message)+stubHint(message)))
}

func (in *instance) hostPanic(stack []uint64) error {
	message, messageErr := in.memory.view(stack[0], stack[1])
	file, fileErr := in.memory.view(stack[2], stack[3])
	if err := errors.Join(messageErr, fileErr); err != nil {
		return err
	}
	where := ""
	if len(file) > 0 {
		where = fmt.Sprintf(" at %s:%d", guestText(file), uint32(stack[4]))
	}
	in.interrupt(fmt.Errorf("panicked%s: %s%s", where, guestText(message), stubHint(message)))
	return nil
}

// stubHint explains the failures of the parts of Rust's std that compile for Wasm and do nothing there.
func stubHint(message []byte) string {
	for _, text := range []string{"not supported on this platform", "not implemented on this platform", "can't sleep"} {
		if bytes.Contains(message, []byte(text)) {
			return " (a Wasm plugin has no files, network, threads or clock, and reads files as assets; " +
				"`cedar-engine plugin build` names the crates that use them)"
		}
	}
	return ""
}

func (in *instance) hostLog(stack []uint64) error { return in.logAbout(anySample, stack) }

func (in *instance) hostLogSample(stack []uint64) error {
	return in.logAbout(uint32(stack[0]), stack[1:])
}

func (in *instance) logAbout(sample uint32, stack []uint64) error {
	levels := [...]slog.Level{slog.LevelDebug, levelPrinted, slog.LevelWarn, slog.LevelError}
	message, err := in.memory.view(stack[1], stack[2])
	if err == nil {
		in.log(levels[min(uint32(stack[0]), uint32(len(levels)-1))], sample, message)
	}
	return err
}

func (in *instance) hostAsset(stack []uint64) error {
	name, nameErr := in.memory.view(stack[0], stack[1])
	dst, dstErr := in.memory.view(stack[2], stack[3])
	if err := errors.Join(nameErr, dstErr); err != nil {
		return err
	}
	asset, ok := in.plugin.assets[string(name)]
	switch {
	case !ok:
		stack[0] = api.EncodeI32(-1)
	case int64(len(asset)) >= in.plugin.limits.Memory:
		in.interrupt(in.plugin.limits.exceeded(ErrMemory))
	default:
		copy(dst, asset)
		stack[0] = uint64(len(asset))
	}
	return nil
}
