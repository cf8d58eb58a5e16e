export const STYLE = `
:root { color-scheme: light dark; --ink: light-dark(#1c2430, #e4e8ee); --faint: light-dark(#5d6877, #98a3b3);
  --paper: light-dark(#f4f6f8, #12161c); --card: light-dark(#fff, #1b212a); --line: light-dark(#e1e5ea, #2c3541);
  --accent: light-dark(#2f6fd0, #6ea5f5); --good: light-dark(#18794e, #4cc38a); --bad: light-dark(#c4321c, #ff8a76);
  --warn: light-dark(#8a5a00, #f0c05a); }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 1.25rem 1rem; max-width: 68rem; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
header { display: flex; flex-wrap: wrap; gap: 0 1rem; align-items: baseline; margin-bottom: 1rem; }
h1 { margin: 0; font-size: 1.4rem; }
h2 { margin: 0 0 .6rem; font-size: 1rem; }
p { margin: 0; }
main { display: grid; gap: 1rem; grid-template-columns: repeat(2, minmax(0, 1fr)); }
section { padding: 1rem; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.wide { grid-column: 1 / -1; }
.good { border-left: 4px solid var(--good); } .good h2 { margin: 0; color: var(--good); }
.bad { border-left: 4px solid var(--bad); } .bad h2 { color: var(--bad); }
.warn { border-left: 4px solid var(--warn); } .warn h2 { color: var(--warn); }
.faint, th, dt { color: var(--faint); font-weight: normal; }
ul { margin: 0; padding: 0; list-style: none; } li + li { margin-top: .6rem; }
code { padding: 0 .25em; background: var(--paper); border-radius: 4px; color: var(--ink); }
svg { display: block; width: 100%; height: 6rem; fill: var(--accent); border-bottom: 1px solid var(--line); }
.ends { display: flex; justify-content: space-between; gap: 1rem; }
meter { display: block; width: 100%; margin-bottom: .35rem; }
dl { display: grid; grid-template-columns: auto 1fr; gap: .35rem 1rem; margin: 0; } dd { margin: 0; } dt { white-space: nowrap; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .35rem .75rem .35rem 0; text-align: left; vertical-align: top; }
td { border-top: 1px solid var(--line); }
th, td:first-child, td:last-child { white-space: nowrap; }
@media (max-width: 44rem) {
  main { grid-template-columns: minmax(0, 1fr); }
  thead { display: none; }
  tr { display: block; padding: .4rem 0; border-top: 1px solid var(--line); }
  td { display: block; padding: 0; border: 0; }
  td:first-child, td:last-child { white-space: normal; }
  td:first-child { font-weight: 600; }
  td + td::before { content: attr(data-label) ": "; color: var(--faint); }
}`;
