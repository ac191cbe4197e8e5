// How long a step takes to repaint, and how much the first page load weighs. It prints figures, and judges none.

import { expect, test } from 'vitest';
import { range } from '../src/lib/shape';
import { pane, press, settled, useSite } from '../tests/support/browser';

const [WARM_UP, STEPS] = [10, 100];
/** Time to read the screen, as between a person's key presses. */
const PAUSE_MS = 200;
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

/** Runs in the page. From each key press until the frame that shows the new stop has been painted. */
function timeSteps(): void {
  const [times, main] = [[] as number[], document.querySelector('main') as HTMLElement];
  let pressed = 0;
  addEventListener('keydown', (event) => (pressed = event.timeStamp), true);
  const afterPaint = (): unknown =>
    requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - pressed)));
  new MutationObserver(afterPaint).observe(main, { attributeFilter: ['data-moment'] });
  Object.assign(window, { times });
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
  // Watching for other hosts sends each request through this process, which a browser does not.
  await page.context().unrouteAll();
  await press(page, 'n');
  expect(await pane(page, 'Variables').getByRole('listitem').count()).toBe(20);
  await page.evaluate(timeSteps);
  const moves = {
    n: 'a step over, which is fetched ahead',
    ']': 'the next pass, which is not, and changes 17 columns',
  };
  for (const [key, what] of Object.entries(moves)) {
    for (const step of range(1, WARM_UP + STEPS + 1)) {
      await page.keyboard.press(key);
      await page.waitForFunction((count) => (window as unknown as { times: number[] }).times.length === count, step, {
        polling: PAUSE_MS,
      });
      await page.waitForTimeout(PAUSE_MS);
    }
    const times = (await page.evaluate<number[]>('times.splice(0)')).slice(WARM_UP).sort((a, b) => a - b);
    const percentile = (share: number): string => `${times[Math.ceil(share * times.length) - 1]?.toFixed(1)} ms`;
    console.log(`${what}: median ${percentile(0.5)}, 95th percentile ${percentile(0.95)}, over ${STEPS} presses`);
  }
  console.log(
    `the first load of the demo: ${Math.round(bytes / 1000)} KB, with its fonts and its answers from the API`,
  );
});
