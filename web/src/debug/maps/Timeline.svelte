<!-- A track for each warp of the block. A click goes to that warp and time, and a drag scrubs. -->
<script lang="ts">
  import { untrack } from 'svelte';
  import type { FocusRequest, Stop, Timeline } from '../../api/types';
  import { arrowOf, painted } from '../../lib/canvas';
  import { resource } from '../../lib/resource.svelte';
  import { clamp } from '../../lib/shape';
  import { counted } from '../../lib/words';
  import Legend from '../../ui/Legend.svelte';
  import Section from '../../ui/Section.svelte';
  import { recordingOf } from '../moments';
  import { useSession } from '../session.svelte';
  import { edgesOf, painterOf } from './tracks';

  const { stop }: { stop: Stop } = $props();
  const session = useSession();
  const { cursor } = session;
  const SAMPLES = 512;
  const nWarps = Math.ceil(session.nThreads / 32);
  const focusedWarp = $derived(stop.thread >> 5);
  const edges = $derived(edgesOf(nWarps, focusedWarp));
  const height = $derived(edges.at(-1) ?? 0);

  const recording = $derived(recordingOf(stop));
  const timeline = resource(() =>
    recording ? session.api.timeline({ moment: untrack(() => stop.moment), samples: SAMPLES }) : undefined,
  );
  const duration = $derived(Math.max(1, timeline.value?.duration ?? 1));
  let width = $state(0);
  let pointed = $state('');
  const share = (time: number): string => `${(100 * time) / duration}%`;

  const middleOf = (warp: number): number => ((edges[warp] ?? 0) + (edges[warp + 1] ?? 0)) / 2;
  const paint = $derived(painterOf(timeline.value, width, edges, focusedWarp));

  /** Keeps the focused thread if it is among the lanes that a sample shows, and else takes the first of those. */
  function placeOf(track: Timeline['tracks'][number] | undefined, sample: number): FocusRequest {
    const time = timeline.value?.times[sample];
    const mask = track?.masks[sample];
    if (!track || (track.warp === focusedWarp && (!mask || (mask >>> (stop.thread % 32)) & 1))) return { time };
    return { time, thread: mask ? 32 * track.warp + 31 - Math.clz32(mask & -mask) : track.thread };
  }

  function scrub(event: PointerEvent & { currentTarget: HTMLElement }): void {
    const box = event.currentTarget.getBoundingClientRect();
    const time = clamp(Math.floor(((event.clientX - box.left) / box.width) * duration), 0, duration - 1);
    const under = edges.findLastIndex((edge) => edge <= event.clientY - box.top);
    const track = timeline.value?.tracks.find(({ warp }) => warp === under);
    const sample = timeline.value?.times.findLastIndex((sampled) => sampled <= time) ?? 0;
    const line = track?.lines[sample];
    pointed = track
      ? `warp ${track.warp}: ${line ? `line ${line}, ${track.active[sample]} of ${track.lanes} lanes` : 'waiting or done'}`
      : '';
    if (event.type === 'pointerdown') {
      event.currentTarget.setPointerCapture(event.pointerId);
      cursor.focus(placeOf(track, sample));
    } else if (event.currentTarget.hasPointerCapture(event.pointerId)) {
      cursor.focus(placeOf(timeline.value?.tracks[focusedWarp], sample), 'glide');
    }
  }

  function onkeydown(event: KeyboardEvent): void {
    const [across, down] = arrowOf(event) ?? [0, 0];
    if (across) cursor.step(across > 0 ? 'into' : 'back-into');
    else if (down) cursor.shift('thread', down * Math.min(32, session.nThreads));
    else if (event.key === 'Home' || event.key === 'End') cursor.step(event.key === 'Home' ? 'first' : 'last');
  }
</script>

<Section
  title="Timeline"
  isStrip
  detail={timeline.error?.message ??
    (pointed ||
      `${counted(nWarps, 'warp')}${timeline.value?.is_complete === false ? ', as far as recorded' : ''}; drag to scrub`)}
>
  {#snippet tools()}
    <Legend
      entries={[
        ['all lanes', { colour: 'mark' }],
        ['diverged', { colour: 'mark-warning' }],
        ['barrier', { colour: 'text', shape: 'bar' }],
        ['finding', { colour: 'error', shape: 'diamond' }],
      ]}
    />
  {/snippet}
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
          style:top="{middleOf(thread >> 5) - 0.5}px"
          title={label}
          aria-label={label}
          onclick={() => cursor.focus({ moment })}
        ></button>
      {/each}
    {/if}
  </div>
</Section>

<style>
  .plot {
    position: relative;
    margin: 0 12px 8px;
    contain: inline-size;
    user-select: none;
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
