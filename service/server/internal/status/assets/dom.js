// Builds and updates elements. Strings become text nodes or attribute values, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child));
  return element;
}

export const html = (tag, classes, ...children) =>
  fill(document.createElement(tag), classes ? { class: classes } : {}, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const withId = (id, element) => Object.assign(element, { id });

// Gives parent these children, but leaves alone what has not changed, so that a selection survives.
// A child with an id keeps its element when others come or go before it.
export function update(parent, children) {
  for (const old of [...parent.childNodes]) {
    if (old.id && !children.some((child) => child.id === old.id)) old.remove();
  }
  children.forEach((child, i) => {
    const old = parent.childNodes[i] ?? null;
    if (old?.open) child.open = true;
    if (!old || (old.id && old.id !== child.id)) parent.insertBefore(child, old);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) update(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}
