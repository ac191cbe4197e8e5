<!-- A buffer as a picture. No colour of the scale is near the red that marks NaN and differences. -->
<script lang="ts">
  import type { BufferPage } from '../../api/types';
  import CellMap from '../../ui/CellMap.svelte';
  import type { Look } from '../../ui/looks';
  import Empty from '../../ui/Empty.svelte';
  import Legend from '../../ui/Legend.svelte';
  import { brief } from '../lanes/summary';
  import { numberOf } from '../lanes/values';

  interface Props {
    page: BufferPage;
    stride: number;
    rowLength?: number;
    wrong: Map<number, string>;
    picked?: number;
    nameOf: (index: number) => string;
    onpick: (index: number) => void;
  }
  const { page, stride, rowLength, wrong, picked, nameOf, onpick }: Props = $props();

  const ALARM: Look = { colour: 'error', shape: 'cross' };
  const ABSENT: Look = { colour: 'border-strong', shape: 'hollow' };
  const UNORDERED: Look = { colour: 'warning', shape: 'dot' };
  const shade = (share: number): string => `oklch(${0.36 + 0.56 * share} ${0.13 + 0.02 * share} ${280 - 170 * share})`;

  let height = $state(0);
  let pointed = $state<number>();
  const numbers = $derived(page.values.map(numberOf));
  const finite = $derived(numbers.filter((number): number is number => Number.isFinite(number)));
  const [low, high] = $derived([
    finite.reduce((a, b) => Math.min(a, b), Infinity),
    finite.reduce((a, b) => Math.max(a, b), -Infinity),
  ]);
  const nColumns = $derived(
    rowLength && rowLength % stride === 0
      ? rowLength / stride
      : Math.min(numbers.length, 2 ** Math.ceil(Math.log2(Math.max(32, 2 * Math.sqrt(numbers.length))))),
  );
  const wrongCells = $derived(new Map([...wrong.keys()].reverse().map((index) => [Math.floor(index / stride), index])));
  const unordered = $derived(new Set(page.unordered));
  const legend = $derived(
    (
      [
        [numbers.some((number) => number !== undefined && !Number.isFinite(number)), 'NaN or inf', ALARM],
        [wrong.size > 0, 'differs', ALARM],
        [unordered.size > 0, 'unordered', UNORDERED],
        [numbers.includes(undefined), 'no value', ABSENT],
      ] as const
    ).flatMap(([isUsed, text, look]): [string, Look][] => (isUsed ? [[text, look]] : [])),
  );

  function lookOf(at: number): Look {
    const number = numbers[at];
    if (unordered.has(at)) return UNORDERED;
    if (number === undefined) return ABSENT;
    return wrongCells.has(at) || !Number.isFinite(number)
      ? ALARM
      : { colour: shade((number - low) / (high - low || 1)) };
  }

  const describe = (at: number): string =>
    `${nameOf(at * stride)} = ${page.texts[at]}${wrong.has(at * stride) ? `, expected ${wrong.get(at * stride)}` : ''}`;
</script>

{#if page.values.some((value) => value !== null && typeof value === 'object')}
  <Empty title="A heat map needs numbers">
    The elements are of type <code>{page.buffer.type}</code>, so use the table.
  </Empty>
{:else}
  <div class="picture">
    <div class="grow" bind:clientHeight={height}>
      <CellMap
        label="Heat map of {page.buffer.name}"
        count={numbers.length}
        {nColumns}
        maxHeight={height}
        maxCell={24}
        current={picked === undefined ? undefined : Math.floor(picked / stride)}
        {lookOf}
        {describe}
        bind:pointed
        onpick={(at) => onpick(wrongCells.get(at) ?? at * stride)}
      />
    </div>
    <div class="key stack">
      {#if finite.length}
        <div>
          <div
            class="scale"
            style:background="linear-gradient(to right, {[0, 0.25, 0.5, 0.75, 1].map(shade).join()})"
          ></div>
          <div class="row muted"><span class="grow">{brief(low)}</span>{brief(high)}</div>
        </div>
      {/if}
      <Legend entries={legend} />
      {#if pointed !== undefined}<span class="mono">{describe(pointed)}</span>{/if}
    </div>
  </div>
{/if}

<style>
  .picture {
    display: flex;
    flex: 1;
    gap: 16px;
    min-height: 0;
    padding: 10px 12px;
    overflow: hidden;
  }
  .key {
    flex: none;
    width: 130px;
    font-size: 11px;
    overflow-wrap: anywhere;
  }
  .scale {
    height: 8px;
    border-radius: 2px;
  }
</style>
