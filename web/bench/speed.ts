// How long a step takes to repaint, and how much the first page load weighs. It prints figures, and judges none.

import { loadavg } from 'node:os';
import { setTimeout as pause } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { range } from '../src/lib/shape';
import { pane, press, settled, useSite } from '../tests/support/browser';

const WARM_UP = 10;
const STEPS = 100;
/** Time to read the screen, as between a person's key presses. */
const PAUSE_MS = 250;
const { daemon, visit } = useSite();

// Twenty columns: sixteen floats, two integers and two parameters. All but three differ from thread to thread.
const source = `__global__ void wide(float *out, int passes)
{
    int i = threadIdx.x;
${range(0, 16)
  .map((at) => `    float v${at} = i * 0.37f + ${at};`)
  .join('\n')}
    for (int pass = 0; pass < passes; pass++) {
${range(0, 16)
  .map((at) => `        v${at} = v${at} * 0.9f + v${(at + 1) % 16} * 0.11f;`)
  .join('\n')}
    }
    out[i] = v0;
}
`;

/** In milliseconds from a key press. */
interface Timing {
  /** Until the frame that shows the new stop, with every cell in view, has been painted. */
  painted: number;
  /** Until the one that has the summaries too. */
  whole: number;
}

/** Runs in the page. */
function timeSteps(): void {
  const timings = [] as Partial<Timing>[];
  const main = document.querySelector('main') as HTMLElement;
  let pressed = 0;
  addEventListener('keydown', (event) => ((pressed = event.timeStamp), timings.push({})), true);
  const note = (what: keyof Timing, timing = timings.at(-1) ?? {}): unknown =>
    requestAnimationFrame(() => setTimeout(() => (timing[what] = performance.now() - pressed)));
  new MutationObserver(() => note('painted')).observe(main, { attributeFilter: ['data-moment'] });
  new MutationObserver(() => main.ariaBusy === 'false' && note('whole')).observe(main, {
    attributeFilter: ['aria-busy'],
  });
  Object.assign(window, { timings });
}

function percentiles(times: number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share: number): string => `${sorted[Math.ceil(share * sorted.length) - 1]?.toFixed(1)} ms`;
  return `median ${at(0.5)}, 95th percentile ${at(0.95)}`;
}

test('1,024 threads and 20 columns', async () => {
  const path = await daemon.session(
    { 'wide.cu': source },
    { grid: [1], block: [1024], args: { out: { len: 1024 }, passes: 200 } },
  );
  const { moment } = await daemon.ask<{ moment: string }>('POST', `${path}/locate`, { line: 21 });

  const first = await visit(await daemon.example('blur'));
  await settled(first);
  const bytes = await first.evaluate(async () => {
    await document.fonts.ready;
    return performance
      .getEntries()
      .reduce((sum, entry) => sum + ((entry as PerformanceResourceTiming).transferSize ?? 0), 0);
  });
  await first.close();

  const page = await visit(`${path}?at=${moment}`, { width: 1600, height: 1000 });
  await press(page, 'n');
  // Watching for other hosts sends each request through this process, which a browser does not.
  await page.context().unrouteAll();
  expect(await pane(page, 'Variables').getByRole('listitem').count()).toBe(20);
  await page.evaluate(timeSteps);
  // The page fetches a whole table ahead only for a move that is being repeated, so taking turns defeats that.
  const rounds: Record<string, string>[] = [
    { n: 'a repeated step over, with its table fetched ahead' },
    { ']': 'the next pass, which changes 17 columns, with the rows in view fetched ahead', n: 'a step over, likewise' },
    { '[': 'the previous pass, which changes 17 columns, with nothing fetched ahead', n: '' },
  ];
  for (const moves of rounds) {
    const keys = Object.keys(moves);
    for (const key of range(0, WARM_UP + STEPS).flatMap(() => keys)) {
      await page.keyboard.press(key);
      // Asking the page anything sooner would take time from the step.
      await pause(PAUSE_MS);
      await page.waitForFunction(() => 'whole' in ((window as unknown as { timings: Timing[] }).timings.at(-1) ?? {}));
    }
    const all = await page.evaluate<Timing[]>('timings.splice(0)');
    for (const [turn, what] of Object.values(moves).entries()) {
      if (!what) continue;
      const timings = all.filter((_, press) => press % keys.length === turn).slice(WARM_UP);
      console.log(`${what}, over ${timings.length} presses, at a load average of ${loadavg()[0]?.toFixed(1)}
  repainted: ${percentiles(timings.map(({ painted }) => painted))}
  with summaries: ${percentiles(timings.map(({ whole }) => whole))}`);
    }
  }
  console.log(
    `the first load of the demo: ${Math.round(bytes / 1000)} KB, with its fonts and its answers from the API`,
  );
});
