package template

import (
	"bytes"
	"slices"
	"time"

	"github.com/ardanlabs/jinja"
)

const messagesVariable, promptVariable = "messages", "add_generation_prompt"

// Input is what all renders of one conversation share.
type Input struct {
	Template  *Template
	Variables map[string]Value
	// Size is the number of bytes in the conversation and the variables.
	Size int
	// Now is the time that strftime_now prints.
	Now time.Time
}

// Output is a rendered conversation. Its memory is used again by the next render into it.
type Output struct {
	Text []byte
	// Spans has where the text of each {% generation %} starts and ends.
	Spans [][2]int
	prefixes
}

// Renderer is one goroutine's memory and budget. Its zero value is ready.
type Renderer struct {
	in        Input
	variables map[string]Value
	dispatch  Value
	steps     int // that are left

	// The rest is of one render.
	out         *Output
	bytes       int // that are left
	line, depth int
	objects     map[*jinja.List]*object
	// captured has the text of each {% generation %} whose output became a value, by its index in Spans.
	captured map[int]string
	reach    reach
}

// Start begins a conversation.
func (r *Renderer) Start(in Input) {
	if r.variables == nil {
		r.variables, r.objects, r.captured = map[string]Value{}, map[*jinja.List]*object{}, map[int]string{}
		r.dispatch = jinja.NewCallable(dispatcher, r.operate)
	}
	r.in, r.steps = in, maxSteps
	clear(r.variables)
	r.variables[dispatcher] = r.dispatch
	for _, g := range globals {
		r.set(g.AsCallable().Name, g)
	}
	for name, v := range in.Variables {
		r.set(name, v)
	}
}

func (r *Renderer) set(name string, v Value) {
	if renamed := r.in.Template.names[name]; renamed != "" {
		r.variables[renamed] = v
	}
}

// Render renders messages. Prompt is add_generation_prompt.
func (r *Renderer) Render(out *Output, messages []Value, prompt bool) (err error) {
	defer catch(&err, &r.line)
	t, list := r.in.Template, jinja.NewList(messages)
	r.out, r.bytes, r.line, r.depth = out, baseBytes+bytesPerByte*r.in.Size, 1, 0
	out.Text, out.Spans = out.Text[:0], out.Spans[:0]
	r.startReach(list.AsList())
	clear(r.objects)
	clear(r.captured)
	r.set(messagesVariable, list)
	r.set(promptVariable, jinja.NewBool(prompt))
	for name := range t.hidden {
		if _, given := r.variables[t.names[name]]; given {
			refuse("assigning to %s after only a loop or a macro has read it", name)
		}
	}
	r.spend(t.steps)
	if _, err := t.compiled.RenderValues(r.variables); err != nil {
		fail("%v", err)
	}
	for i, text := range r.captured {
		if !bytes.HasPrefix(out.Text[out.Spans[i][0]:], []byte(text)) {
			refuse("{%% generation %%} in a macro or a {%% set %%} whose text does not come next in the output")
		}
	}
	return nil
}

func (r *Renderer) operate(args []Value, _ map[string]Value) (Value, error) {
	o := &r.in.Template.operations[args[0].AsInt()]
	args, r.line = args[1:], o.line
	r.spend(1 + len(args)/4)
	if !o.followsMessages {
		for i := range args {
			if args[i].IsList() {
				r.see(args[i], everything)
			}
		}
	}
	return o.run(r, args), nil
}

func (r *Renderer) spend(steps int) {
	if r.steps -= steps; r.steps < 0 {
		fail("the conversation takes more than the limit of %d steps", maxSteps)
	}
}

// scan counts a fast pass over a string, and decode one that looks at each character.
func (r *Renderer) scan(s string)   { r.spend(len(s) / bytesPerStep) }
func (r *Renderer) decode(s string) { r.spend(len(s) / 16) }

// allocate counts memory before it is taken.
func (r *Renderer) allocate(size int) {
	if r.bytes -= size; r.bytes < 0 {
		fail("the template makes more than the limit of %d MiB of text and lists", (baseBytes+bytesPerByte*r.in.Size)>>20)
	}
	r.spend(size / bytesPerStep)
}

func (r *Renderer) write(text string) {
	if limit := baseOutput + outputPerByte*r.in.Size; len(r.out.Text)+len(text) > limit {
		fail("the output is past the limit of %d MiB", limit>>20)
	}
	r.scan(text)
	r.out.Text = append(r.out.Text, text...)
}

func writeValue(r *Renderer, args []Value) Value {
	r.write(r.text(args[0]))
	return Value{}
}

// writeSum spares the copy that a sum of strings would be.
func writeSum(r *Renderer, terms []Value) Value {
	if !allStrings(terms) {
		r.write(r.text(add(r, terms)))
		return Value{}
	}
	for i := range terms {
		r.write(terms[i].AsString())
	}
	return Value{}
}

func startSpan(r *Renderer, _ []Value) Value {
	r.allocate(valueSize)
	r.out.Spans = append(r.out.Spans, [2]int{len(r.out.Text)})
	return Value{}
}

func endSpan(r *Renderer, _ []Value) Value {
	if _, nested := r.captured[len(r.out.Spans)-1]; nested {
		refuse("{%% generation %%} inside another")
	}
	r.out.Spans[len(r.out.Spans)-1][1] = len(r.out.Text)
	return Value{}
}

// markCaptured takes the text to come next in the output, as transformers does. Render checks that it did.
func markCaptured(r *Renderer, args []Value) Value {
	text, start := args[0].AsString(), len(r.out.Text)
	r.allocate(2*valueSize + len(text))
	r.captured[len(r.out.Spans)] = text
	r.out.Spans = append(r.out.Spans, [2]int{start, start + len(text)})
	return args[0]
}

// startLoop returns the items of a loop with this many variables.
func (r *Renderer) startLoop(l *loop, sequence Value, variables int) Value {
	r.startTurns(l, sequence)
	items := r.items(sequence)
	r.spend(entrySteps + len(items)*l.steps)
	for i := 0; variables > 1 && i < len(items); i++ {
		if k := r.kind(items[i]); k != listKind && k != tupleKind {
			refuse("unpacking %s in a loop", k)
		}
		r.unpack(items[i], variables)
	}
	return jinja.NewList(items)
}

func (r *Renderer) unpack(v Value, n int) Value {
	items := r.items(v)
	if len(items) != n {
		fail("cannot unpack %d values into %d variables", len(items), n)
	}
	return jinja.NewList(items)
}

func (r *Renderer) callMacro(callee *jinja.Callable, args []Value, keywords []string) Value {
	t, positional := r.in.Template, len(args)-len(keywords)
	m := t.macros[callee.Name]
	if positional > len(m.params) {
		fail("a macro of %d parameters is given %d arguments", len(m.params), positional)
	}
	r.spend(entrySteps + m.steps*(1+len(keywords)))
	var named map[string]Value
	if keywords != nil {
		named = make(map[string]Value, len(keywords))
	}
	for i, keyword := range keywords {
		if !slices.Contains(m.params[positional:], keyword) {
			fail("the macro takes no further argument %.40s", keyword)
		}
		named[t.names[keyword]] = args[positional+i]
	}
	if r.depth++; r.depth > maxNesting {
		fail("macros call one another past the limit of %d levels", maxNesting)
	}
	result, err := callee.Fn(args[:positional], named)
	if err != nil {
		fail("%v", err)
	}
	r.depth--
	return result
}
