export const STYLE = `
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5d6877; --paper: #f4f6f8; --card: #fff; --line: #e1e5ea;
  --accent: #2f6fd0; --good: #18794e; --bad: #c4321c; --warn: #8a5a00; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --faint: #98a3b3; --paper: #12161c; --card: #1b212a; --line: #2c3541;
    --accent: #6ea5f5; --good: #4cc38a; --bad: #ff8a76; --warn: #f0c05a; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 1.25rem 1rem; max-width: 68rem; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
header { display: flex; flex-wrap: wrap; gap: 0 1rem; align-items: baseline; margin-bottom: 1rem; }
h1 { margin: 0; font-size: 1.4rem; }
h2 { margin: 0 0 .6rem; font-size: 1rem; }
p { margin: 0; } .prose p + p { margin-top: .6rem; }
a { color: var(--accent); } td a { color: inherit; text-decoration-color: var(--accent); }
.drawn { margin-left: auto; }
.behind { flex-basis: 100%; margin: .5rem 0 0; padding: .6rem 1rem; border: 2px solid var(--warn); border-radius: 8px; font-weight: 600; }
.delivered { color: var(--good); } .failed { color: var(--bad); } .waiting { color: var(--warn); }
.left_out, .not_configured, .unknown { color: var(--faint); }
ol { margin: 0 0 .6rem; padding: 0; list-style: none; } ol li { padding-left: .75rem; border-left: 2px solid var(--line); }
main { display: grid; gap: 1rem; grid-template-columns: repeat(2, minmax(0, 1fr)); }
section { padding: 1rem; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.wide { grid-column: 1 / -1; }
.good { border-left: 4px solid var(--good); } .good h2 { margin: 0; color: var(--good); }
.bad { border-left: 4px solid var(--bad); } .bad h2 { color: var(--bad); }
.warn { border-left: 4px solid var(--warn); } .warn h2 { color: var(--warn); }
.faint, th, dt { color: var(--faint); font-weight: normal; }
ul { margin: 0; padding: 0; list-style: none; } li + li { margin-top: .6rem; }
code { padding: 0 .25em; background: var(--paper); border-radius: 4px; color: var(--ink); }
nav { display: flex; flex-wrap: wrap; gap: 0 .85rem; } nav a { padding: .5rem 0; } nav [aria-current=page] { color: var(--ink); font-weight: 600; text-decoration: none; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
.unreachable { display: none; }
.stale .unreachable { display: block; position: sticky; top: 0; padding: .5rem; background: var(--bad); color: var(--card); }
.held::before { content: "This part is out of date. It is not refreshed while you select or type in it."; display: block;
  margin-bottom: .5rem; color: var(--warn); font-weight: 600; }
.pager { justify-content: space-between; align-items: baseline; border-top: 1px solid var(--line); }
.lead { margin-bottom: .6rem; } .at a, .title a { color: inherit; text-decoration-color: var(--accent); }
form { display: flex; flex-wrap: wrap; gap: .6rem; align-items: end; } .shops form { margin-bottom: .75rem; }
label { flex: 1 1 7.5rem; min-width: 0; color: var(--faint); font-size: .87rem; } label.search { flex: 2 1 15rem; }
label > *, button { display: block; width: 100%; height: 2.5rem; padding: 0 .4rem; font: inherit; font-size: 1rem; color: var(--ink);
  background: var(--card); border: 1px solid var(--faint); border-radius: 6px; text-overflow: ellipsis; }
.date > * { padding: 0 .2rem; font-size: .87rem; }
.tick { flex: none; display: flex; gap: .35rem; align-items: center; height: 2.5rem; color: var(--ink); font-size: inherit; }
.tick > * { width: 1.15rem; height: 1.15rem; margin: 0; }
button { width: auto; padding: 0 1.25rem; border: 0; background: var(--accent); color: var(--card); font-weight: 600; cursor: pointer; }
.action { margin: .4rem 0; } td .action button { border: 1px solid var(--accent); background: none; color: var(--accent); }
.tiles { display: flex; flex-wrap: wrap; gap: .6rem 3rem; margin-bottom: .6rem; } .tiles b { font-size: 1.5rem; }
h3 { margin: 0; color: var(--faint); font-size: inherit; font-weight: normal; } b { white-space: nowrap; }
.wide .figures td { overflow-wrap: normal; } .figures tr > :last-child { padding-right: 0; }
.notices { display: grid; gap: 1rem; }
.title h2 { margin: 0; font-size: 1.5rem; }
.good strong { color: var(--good); } .bad strong { color: var(--bad); } .warn strong { color: var(--warn); }
.more, details, .prose ul { margin-top: .6rem; }
summary { cursor: pointer; color: var(--accent); }
article { padding: .6rem 0; border-top: 1px solid var(--line); }
blockquote { margin: .5rem 0 0; padding-left: .75rem; border-left: 2px solid var(--line); }
.words { white-space: pre-line; max-width: 46rem; overflow: hidden; }
.stars { color: var(--warn); } bdi { font-weight: 600; }
svg { fill: var(--accent); }
svg line { stroke: var(--accent); stroke-width: 2; stroke-linecap: round; }
svg text { fill: var(--faint); font-size: 11px; text-anchor: middle; } svg .rating { fill: var(--ink); }
svg .rule { stroke: var(--line); stroke-width: 1; } svg .bar { stroke-width: 4%; stroke-linecap: butt; opacity: .35; }
svg line.unsure { stroke-width: 1; stroke-dasharray: 2 3; } circle.unsure { fill: var(--card); stroke: var(--accent); }
.hours { display: block; width: 100%; height: 6rem; border-bottom: 1px solid var(--line); }
.year { display: block; width: 100%; height: 232px; }
.spark { width: 120px; height: 38px; margin-right: .4rem; vertical-align: middle; background: var(--paper); border-radius: 4px; }
.shops td { vertical-align: middle; }
.ends { display: flex; justify-content: space-between; gap: 1rem; }
meter { display: block; width: 100%; margin-bottom: .35rem; }
dl { display: grid; grid-template-columns: auto 1fr; gap: .35rem 1rem; margin: 0; } dd { margin: 0; } dt { white-space: nowrap; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .35rem .75rem .35rem 0; text-align: left; vertical-align: top; }
td { border-top: 1px solid var(--line); }
th { white-space: nowrap; }
.wide > table td { min-width: 7.5rem; } td { overflow-wrap: break-word; } .wide td { overflow-wrap: anywhere; }
.lately table { table-layout: fixed; } .lately th:first-child { width: 8.5rem; } .lately th:last-child { width: 27%; }
@media (max-width: 62rem) {
  main { grid-template-columns: minmax(0, 1fr); }
}
@media (max-width: 44rem) {
  section > table thead { display: none; }
  section > table tr { display: block; padding: .5rem 0; border-top: 1px solid var(--line); }
  section > table td { display: block; padding: 0; border: 0; }
  body { padding: .75rem .5rem; } section { padding: .75rem; } header, .title { padding: 0 .25rem; } main { gap: .6rem; }
  .figures { font-size: .8rem; } .figures th, .figures td { padding-right: .4rem; } svg text { font-size: 10px; }
  section > table td:first-child { font-weight: 600; } td .faint { font-weight: normal; }
  section > table td + td::before { content: attr(data-label) ": "; color: var(--faint); }
  section > table td + td > p:first-child { display: inline; }
  header nav { flex-basis: 100%; gap: 0 .6rem; font-size: .93rem; } .title h2 { font-size: 1.2rem; line-height: 1.3; }
  .ends { gap: .5rem; font-size: .87rem; overflow-wrap: normal; }
  .drawn { margin-left: 0; } .pager { margin-top: .25rem; }
}`;
