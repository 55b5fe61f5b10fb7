// Colours a text's pieces as they scroll into view, and describes the one pointed at or focused.

const tip = document.getElementById("tip");

class Highlight {
  constructor(root) {
    this.root = root;
    this.box = root.querySelector(".text");
    this.watcher = new IntersectionObserver((entries) => this.scrolled(entries), {
      root: this.box,
      rootMargin: "100%",
    });
    this.load();
    this.box.addEventListener("mouseover", (event) => this.point(event.target));
    this.box.addEventListener("focusin", (event) => this.point(event.target));
    this.box.addEventListener("click", (event) => this.choose(event.target));
    this.box.addEventListener("keydown", (event) => this.press(event));
    for (const type of ["mouseleave", "focusout"]) this.box.addEventListener(type, () => this.point(null));
    addEventListener("scroll", () => this.pointed && this.point(this.pointed), true);
    addEventListener("beforeprint", () => [...this.box.children].forEach((block) => this.paint(block)));
  }

  // Takes up the blocks that are now in the box.
  load() {
    this.watcher.disconnect();
    this.point(null);
    this.size = 0;
    for (const block of this.box.children) {
      block.first = this.size;
      this.size += block.dataset.cuts ? block.dataset.cuts.split(" ").length >> 1 : block.childElementCount;
      this.watcher.observe(block);
    }
    this.inView = new Set([this.box.firstElementChild]);
    // One piece at a time is a tab stop, so that Tab passes over a long text.
    if (this.size) this.rove(this.pieceAt(0));
  }

  // `share(i)` is piece i's evidence in decibans, and `describe(i)` the nodes of its tooltip.
  show({ share, describe, steps, names }) {
    Object.assign(this, { share, describe, steps });
    this.root.querySelector(".for bdi").textContent = names[0];
    this.root.querySelector(".against bdi").textContent = names[1];
    this.root.querySelector(".strongest").textContent = +steps.at(-1).toPrecision(2);
    for (const block of this.inView) this.paint(block);
    this.point(this.pointed);
  }

  scrolled(entries) {
    for (const { target, isIntersecting } of entries) {
      this.inView[isIntersecting ? "add" : "delete"](target);
      if (isIntersecting && this.share) this.paint(target);
    }
  }

  // The pieces of a block, which is cut into them the first time that they are needed.
  piecesOf(block) {
    if (block.dataset.cuts) {
      const text = block.textContent;
      let end = 0;
      const parts = block.dataset.cuts.split(" ").map((length) => text.slice(end, (end += Number(length))));
      block.replaceChildren(...parts.map((part, i) => (i % 2 ? html("i", {}, part) : part)));
      delete block.dataset.cuts;
    }
    return [...block.children];
  }

  pieceAt(index) {
    const block = [...this.box.children].findLast((each) => each.first <= index);
    return block && this.piecesOf(block)[index - block.first];
  }

  paint(block) {
    this.piecesOf(block).forEach((piece, i) => {
      const share = this.share(block.first + i);
      const depth = this.steps.filter((step) => Math.abs(share) >= step).length;
      piece.className = depth ? `s${Math.sign(share) * depth}` : "";
    });
  }

  indexOf(piece) {
    return piece.parentNode.first + [...piece.parentNode.children].indexOf(piece);
  }

  rove(piece) {
    const previous = this.stop;
    this.stop = filled(piece, { tabindex: 0, "aria-describedby": "tip" }, []);
    return previous === piece ? null : previous;
  }

  choose(piece) {
    if (piece?.localName !== "i") return;
    const previous = this.rove(piece);
    piece.focus();
    previous?.removeAttribute("tabindex");
    previous?.removeAttribute("aria-describedby");
  }

  // A block's pieces row by row as they are drawn, whatever the direction of each word or line.
  asDrawn(block, onward) {
    let [row, floor] = [0, -Infinity];
    const places = this.piecesOf(block).map((piece, i) => {
      const { top, bottom, left } = piece.getClientRects()[0] ?? piece.getBoundingClientRect();
      if (top >= floor) [row, floor] = [row + 1, bottom];
      return { index: block.first + i, row, along: left * onward };
    });
    return places.sort((a, b) => a.row - b.row || a.along - b.along).map((place) => place.index);
  }

  // The index of the piece to the right (1) or left (-1). Every row is entered from the side on
  // which the text begins, so that one key passes through all of a text that mixes directions.
  beside(piece, side) {
    const onward = getComputedStyle(this.box).direction === "rtl" ? -1 : 1;
    const [block, index, step] = [piece.parentNode, this.indexOf(piece), side * onward];
    const order = this.asDrawn(block, onward);
    const within = order[order.indexOf(index) + step];
    if (within !== undefined) return within;
    const next = step > 0 ? block.nextElementSibling : block.previousElementSibling;
    return next ? this.asDrawn(next, onward).at(step > 0 ? 0 : -1) : index;
  }

  press(event) {
    if (event.key === "Escape") return this.point(null);
    if (event.target.localName !== "i") return;
    const index = this.indexOf(event.target);
    const target = {
      ArrowRight: this.beside(event.target, 1),
      ArrowLeft: this.beside(event.target, -1),
      ArrowDown: index + 1,
      ArrowUp: index - 1,
      Home: 0,
      End: this.size - 1,
    }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    this.choose(this.pieceAt(target));
  }

  point(piece) {
    this.pointed = piece?.localName === "i" && this.describe ? piece : null;
    tip.hidden = !this.pointed;
    if (!this.pointed) return;
    const heading = html("p", {}, html("b", { class: "token" }, html("bdi", {}, piece.textContent.slice(0, 80))));
    tip.replaceChildren(heading, ...this.describe(this.indexOf(piece)));
    tip.style.left = "0";
    const place = piece.getBoundingClientRect();
    const below = place.bottom + 6 + tip.offsetHeight <= innerHeight;
    const widest = document.documentElement.clientWidth - tip.offsetWidth - 8;
    tip.style.left = `${Math.max(8, Math.min(place.left, widest))}px`;
    tip.style.top = `${below ? place.bottom + 6 : Math.max(0, place.top - 6 - tip.offsetHeight)}px`;
  }
}

// The class that evidence of this sign speaks for.
function favoured(decibans, names) {
  const side = decibans < 0 ? 1 : 0;
  return html("b", { class: side ? "against" : "for" }, html("bdi", {}, names[side]));
}

function shareLine(decibans, names) {
  if (!decibans) return html("p", {}, "Counts for neither side");
  return html("p", {}, `Counts ${signed(Math.abs(decibans)).slice(1)} db for `, favoured(decibans, names));
}
