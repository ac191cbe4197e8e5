<!-- A track for each warp of the block. A bar is as tall as the share of lanes that go together. -->
<script lang="ts">
  import { untrack } from 'svelte';
  import type { Stop } from '../../api/types';
  import { arrowOf, painted, type Painter } from '../../lib/canvas';
  import { resource } from '../../lib/resource.svelte';
  import { clamp } from '../../lib/shape';
  import Legend from '../../ui/Legend.svelte';
  import { useSession } from '../session.svelte';

  const { stop }: { stop: Stop } = $props();
  const session = useSession();
  const { cursor } = session;
  const SAMPLES = 512;
  const nWarps = Math.ceil(session.nThreads / 32);
  const pitch = clamp(Math.floor(64 / nWarps), 2, nWarps > 2 ? 11 : 16);
  const height = nWarps * pitch;

  // A moment begins with its run and its block, and those are all that a timeline depends on.
  const recording = $derived(stop.moment.split('.', 2).join('.'));
  const timeline = resource(() =>
    recording ? session.api.timeline({ moment: untrack(() => stop.moment), samples: SAMPLES }) : undefined,
  );
  const duration = $derived(Math.max(1, timeline.value?.duration ?? 1));
  let width = $state(0);
  let pointed = $state('');
  const share = (time: number): string => `${(100 * (time + 0.5)) / duration}%`;

  const focusedWarp = $derived(stop.thread >> 5);

  const paint: Painter = (context, colour) => {
    const { tracks = [], times = [], barriers = [] } = timeline.value ?? {};
    const x = (time = duration): number => Math.round((width * time) / duration);
    const full = pitch - Number(pitch > 2) - Number(pitch > 8);
    Object.assign(context, { font: '9.5px Inter, sans-serif', textAlign: 'center' });
    for (const { warp, lanes, lines, active } of tracks) {
      context.fillStyle = colour('hover');
      context.fillRect(0, warp * pitch, width, full);
      let start = 0;
      lines.forEach((line, sample) => {
        if (line === lines[sample + 1] && active[sample] === active[sample + 1]) return;
        const [left, right] = [x(times[start]), x(times[sample + 1])];
        start = sample + 1;
        if (line === null) return;
        const together = (active[sample] ?? 0) / lanes;
        const tall = Math.max(2, Math.round(full * together));
        const gap = Number(right - left > 3);
        context.globalAlpha = together < 1 ? 1 : warp === focusedWarp ? 0.8 : 0.45 - 0.1 * (warp % 2);
        context.fillStyle = colour(together < 1 ? 'mark-warning' : 'mark');
        context.fillRect(left, warp * pitch + full - tall, right - left - gap, tall);
        context.globalAlpha = 1;
        context.fillStyle = colour('text');
        if (full >= 12 && right - left >= 7 * String(line).length + 3)
          context.fillText(String(line), (left + right) / 2, warp * pitch + 10.5);
      });
    }
    context.fillStyle = colour('text');
    for (const time of barriers)
      context.fillRect(x(time) - 1, 0, barriers.length * 12 < width ? 2 : 1, barriers.length * 4 < width ? height : 3);
  };

  function scrub(event: PointerEvent & { currentTarget: HTMLElement }): void {
    const box = event.currentTarget.getBoundingClientRect();
    const time = clamp(Math.floor(((event.clientX - box.left) / box.width) * duration), 0, duration - 1);
    const track = timeline.value?.tracks.find(({ warp }) => warp === Math.floor((event.clientY - box.top) / pitch));
    const sample = timeline.value?.times.findLastIndex((own) => own <= time) ?? 0;
    const line = track?.lines[sample];
    pointed = track
      ? `warp ${track.warp}: ${line ? `line ${line}, ${track.active[sample]} of ${track.lanes} lanes` : 'waiting or done'}`
      : '';
    if (event.type === 'pointerdown') {
      event.currentTarget.setPointerCapture(event.pointerId);
      cursor.focus({ time, thread: track && track.warp !== focusedWarp ? track.thread : stop.thread });
    } else if (event.currentTarget.hasPointerCapture(event.pointerId)) {
      cursor.focus({ time }, 'glide');
    }
  }

  function onkeydown(event: KeyboardEvent): void {
    const [across, down] = arrowOf(event) ?? [0, 0];
    if (across) cursor.step(across > 0 ? 'into' : 'back-into');
    else if (down) cursor.shift('thread', down * Math.min(32, session.nThreads));
    else if (event.key === 'Home' || event.key === 'End') cursor.step(event.key === 'Home' ? 'first' : 'last');
  }
</script>

<section aria-label="Timeline">
  <div class="row head">
    <h2 class="muted">Timeline</h2>
    <span class="muted grow clip">
      {timeline.error?.message ?? (pointed || (nWarps > 1 ? `${nWarps} warps; drag to scrub` : 'drag to scrub'))}
    </span>
    <Legend
      entries={[
        ['all lanes', { colour: 'mark' }],
        ['diverged', { colour: 'mark-warning' }],
        ['barrier', { colour: 'text', shape: 'bar' }],
        ['finding', { colour: 'error', shape: 'diamond' }],
      ]}
    />
  </div>
  <div class="plot" bind:clientWidth={width} style:height="{height}px">
    <canvas
      role="slider"
      tabindex="0"
      aria-label="Time"
      aria-valuemin={0}
      aria-valuemax={duration}
      aria-valuenow={stop.time}
      aria-valuetext="line {stop.line}, pass {stop.hit}"
      onpointerdown={scrub}
      onpointermove={scrub}
      onpointerleave={() => (pointed = '')}
      {onkeydown}
      {@attach painted(width, height, paint)}
    ></canvas>
    {#if timeline.value}
      <span class="now" style:left={share(stop.time)}></span>
      {#each timeline.value.marks as { time, thread, line, moment, is_error }, index (index)}
        {const label = $derived(`Finding on line ${line}, in ${session.who(thread)}`)}
        <button
          class={{ is_error }}
          style:left={share(time)}
          style:top="{((thread >> 5) + 0.5) * pitch - 1}px"
          title={label}
          aria-label={label}
          onclick={() => cursor.focus({ moment })}
        ></button>
      {/each}
    {/if}
  </div>
</section>

<style>
  section {
    flex: none;
    padding: 0 12px 8px;
    border-top: 1px solid var(--border);
    background: var(--panel);
    user-select: none;
  }
  .head {
    height: 26px;
    gap: 10px;
    font-size: 11px;
  }
  h2 {
    font-size: 10.5px;
    letter-spacing: 0.05em;
    text-transform: uppercase;
  }
  .plot {
    position: relative;
    contain: inline-size;
  }
  canvas {
    display: block;
    cursor: ew-resize;
    outline-offset: 2px;
    touch-action: none;
  }
  .now,
  button {
    position: absolute;
  }
  .now {
    inset-block: -4px -3px;
    width: 2px;
    margin-left: -1px;
    background: var(--accent);
    box-shadow: 0 0 0 1px var(--panel);
    pointer-events: none;
  }
  .now::before {
    content: '';
    position: absolute;
    top: -3px;
    left: -4px;
    width: 10px;
    height: 6px;
    background: inherit;
    clip-path: polygon(0 0, 100% 0, 50% 100%);
  }
  button {
    width: 10px;
    height: 10px;
    margin: -5px;
    border: 1px solid var(--surface);
    background: var(--warning);
    rotate: 45deg;
  }
  .is_error {
    background: var(--error);
  }
</style>
