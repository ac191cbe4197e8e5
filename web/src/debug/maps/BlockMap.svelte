<!-- The block's threads by state, as a map and as groups by where they are. -->
<script lang="ts">
  import type { ThreadState } from '../../api/types';
  import { runsOf } from '../../lib/shape';
  import { counted } from '../../lib/words';
  import CellMap from '../../ui/CellMap.svelte';
  import Section from '../../ui/Section.svelte';
  import Swatch from '../../ui/Swatch.svelte';
  import { STATES } from '../lanes/states';
  import { useSession } from '../session.svelte';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const session = useSession();
  const { cursor, nThreads } = session;
  const { block, block_word, thread_word } = session.info;
  const [width = 1] = block;
  const nColumns = width < nThreads && width <= 64 && nThreads / width <= 32 ? width : Math.min(32, nThreads);

  const states = $derived(view.table.states);
  const lines = $derived(view.table.lines);
  const stateOf = (thread: number): ThreadState => states[thread] ?? 'not-recorded';
  function placeOf(thread: number): string {
    const state = stateOf(thread);
    const line = lines[thread];
    if (state === 'here') return `here, on line ${line}`;
    return line && state === 'diverged' ? `went to line ${line}` : STATES[state].text;
  }

  const groups = $derived.by(() => {
    const found: Record<string, number[]> = {};
    states.forEach((state, thread) =>
      (found[state === 'diverged' ? `to ${lines[thread]}` : state] ??= []).push(thread),
    );
    return Object.entries(found);
  });
</script>

<Section title={block_word} detail={counted(nThreads, thread_word)}>
  <div class="map">
    <CellMap
      label="Map of the {block_word}"
      count={nThreads}
      {nColumns}
      maxHeight={130}
      maxCell={12}
      current={view.stop.thread}
      lookOf={(thread) => STATES[stateOf(thread)].look}
      describe={(thread) => `${session.who(thread)}: ${placeOf(thread)}`}
      onpick={(thread) => cursor.focus({ thread })}
    />
  </div>
  <ul>
    {#each groups as [key, threads] (key)}
      {const [first = 0] = $derived(threads)}
      <li>
        <button class="item" onclick={() => cursor.focus({ thread: first })}>
          <Swatch look={STATES[stateOf(first)].look} />
          <span><b>{threads.length}</b> {placeOf(first)}</span>
          <span class="muted clip grow">{runsOf(threads).slice(0, 80)}</span>
        </button>
      </li>
    {/each}
  </ul>
</Section>

<style>
  .map {
    padding: 2px 12px 6px;
  }
  ul {
    padding-bottom: 6px;
  }
  .item {
    gap: 6px;
    font-size: 12px;
    white-space: nowrap;
  }
  b {
    font-weight: 600;
  }
  .grow {
    font-size: 11px;
    text-align: right;
  }
</style>
