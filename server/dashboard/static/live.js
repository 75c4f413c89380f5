// Keeps a page with the rollout's panel current, or says that it cannot. Every page also works without this.
// The panel is cheap to ask for. The whole page is fetched when the panel changes, and otherwise now and then.
const panelInterval = 2000;
const pageInterval = 30000;
let drawn = Date.now();

// It throws unless the reply has the panel: a sign-in form or an error has none.
async function fetchMain(address) {
  const reply = await fetch(address, { signal: AbortSignal.timeout(10000) });
  const main = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("main");
  main.querySelector("#rollout").querySelector("details")?.toggleAttribute("open", !!document.querySelector("#rollout details[open]"));
  return main;
}

// Focus stays on its control. If that has gone it goes to the panel, so that no key press lands on another action.
function redraw(main, fresh) {
  const focused = document.activeElement;
  const parts = [...fresh.children];
  if (parts.length !== main.children.length) main.replaceChildren(...parts);
  else parts.forEach((part, i) => part.isEqualNode(main.children[i]) || main.children[i].replaceWith(part));
  if (focused.isConnected) return;
  const same = document.getElementById(focused.id) ?? [...main.querySelectorAll("a")].find((link) => link.href === focused.href);
  (same ?? document.getElementById("rollout")).focus({ preventScroll: true });
}

async function refresh() {
  if (!document.hidden) {
    try {
      const panel = (await fetchMain("rollout")).querySelector("#rollout");
      if (!panel.isEqualNode(document.getElementById("rollout")) || Date.now() - drawn > pageInterval) {
        redraw(document.getElementById("main"), await fetchMain(location.pathname));
        drawn = Date.now();
      }
      document.getElementById("stale").hidden = true;
    } catch {
      document.getElementById("stale").hidden = false;
    }
  }
  setTimeout(refresh, panelInterval);
}

if (document.getElementById("rollout")) setTimeout(refresh, panelInterval);
