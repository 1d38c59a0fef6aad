package wasmhost

import wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"

// Section returns the content of a module's custom section, or nil if it has none or is no module.
func Section(module []byte, name string) []byte {
	m, err := wf.Parse(module)
	if err != nil {
		return nil
	}
	return m.Custom(name)
}

// AppendSection adds a custom section, which does not change what the module's operators are known by.
func AppendSection(module []byte, name string, content []byte) []byte {
	return wf.AppendBytes(append(module, wf.CustomSection), append(wf.AppendBytes(nil, name), content...))
}
