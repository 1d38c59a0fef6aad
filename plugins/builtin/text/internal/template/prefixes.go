package template

import (
	"math"
	"slices"

	"github.com/ardanlabs/jinja"
)

// Most templates write a head, then each message in a loop, then a tail. The render of the first n messages is then
// the whole render up to the loop's n-th iteration, and the tail. A render finds out where that holds, by noting
// how far into the conversation it has looked, so that loss masks do not take a render for each turn.

// everything is a number of messages past any conversation's.
const everything = math.MaxInt32

type prefixes struct {
	// ends[n] is the length of the text without its tail for n messages, or -1 if that is unknown.
	ends []int
	// tail is where the tail starts, or -1 if it may depend on the messages.
	tail int
}

// Prefix says that the text for the first n messages is Text[:end] and then a Tail. That holds with either value
// of add_generation_prompt, and for the tail of any render of n or more messages with that value.
func (o *Output) Prefix(n int) (end int, ok bool) {
	if n >= len(o.ends) || o.ends[n] < 0 {
		return 0, false
	}
	return o.ends[n], true
}

// Tail returns what follows the loop over the messages, if it is the same for every Prefix.
func (o *Output) Tail() ([]byte, bool) {
	if o.tail < 0 {
		return nil, false
	}
	return o.Text[o.tail:], true
}

// reach is what a render has seen of the conversation.
type reach struct {
	// lists has the conversation, and the slices of it that only drop messages from its start.
	lists []*jinja.List
	// needs is the least number of messages with which the render would have been the same so far.
	needs int
	// loop is the one over the messages, and next the message of its next iteration.
	loop  *loop
	next  int
	ended bool
}

func (r *Renderer) startReach(messages *jinja.List) {
	r.reach = reach{lists: append(r.reach.lists[:0], messages), needs: 1}
	r.out.ends, r.out.tail = r.out.ends[:0], -1
}

// offset returns the number of the message that v starts with, if v is one of the lists.
func (r *Renderer) offset(v Value) (int, bool) {
	if v.IsList() && slices.Contains(r.reach.lists, v.AsList()) {
		return r.reach.lists[0].Len() - v.AsList().Len(), true
	}
	return 0, false
}

func (r *Renderer) need(messages int) {
	r.reach.needs = max(r.reach.needs, messages)
	r.out.tail = -1
}

// see notes that a result depends on the first n items of v.
func (r *Renderer) see(v Value, n int) {
	if offset, ok := r.offset(v); ok {
		r.need(offset + n)
	}
}

// seeRest notes that rest is v without its first n items.
func (r *Renderer) seeRest(v Value, n int, rest Value) {
	const most = 4
	if _, ok := r.offset(v); ok && len(r.reach.lists) < most {
		r.reach.lists = append(r.reach.lists, rest.AsList())
		r.see(v, n+1) // The library tests for an empty list without a call.
	} else {
		r.see(v, everything)
	}
}

func (r *Renderer) startTurns(l *loop, sequence Value) {
	if offset, ok := r.offset(sequence); ok && l.outermost && r.reach.loop == nil {
		r.reach.loop, r.reach.next = l, offset
	} else {
		r.see(sequence, everything)
	}
}

func (r *Renderer) nextIteration(l *loop) Value {
	if n := r.reach.next; l == r.reach.loop {
		for len(r.out.ends) <= n {
			r.out.ends = append(r.out.ends, -1)
		}
		if r.reach.needs <= n {
			r.out.ends[n] = len(r.out.Text)
		}
		r.reach.next++
	}
	return Value{}
}

// lookAhead notes that a result depends on whether a loop has n more items.
func (r *Renderer) lookAhead(l *loop, n int) {
	if l == r.reach.loop {
		r.need(r.reach.next + n)
	}
}

func (r *Renderer) endLoop(l *loop) Value {
	if l == r.reach.loop {
		r.reach.ended, r.out.tail = true, len(r.out.Text)
	}
	return Value{}
}

func readPrompt(r *Renderer, args []Value) Value {
	if !r.reach.ended {
		r.need(everything)
	}
	return args[0]
}

// readState notes the use of something that the loop may have changed.
func (r *Renderer) readState() { r.out.tail = -1 }
