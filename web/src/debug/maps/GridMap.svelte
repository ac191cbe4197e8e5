<!-- The grid's blocks. In a large grid a cell stands for a run or a rectangle of them, and shows the most notable. -->
<script lang="ts">
  import { coordinates, placeName } from '../../lib/shape';
  import CellMap from '../../ui/CellMap.svelte';
  import type { Look } from '../../ui/looks';
  import Legend from '../../ui/Legend.svelte';
  import Section from '../../ui/Section.svelte';
  import { recordedShare } from '../coverage';
  import { useSession } from '../session.svelte';
  import { tilingOf } from './tiling';

  /** Most notable last. */
  const LOOKS = {
    'not recorded': { colour: 'mark-idle' },
    recorded: { colour: 'mark' },
    match: { colour: 'changed', shape: 'hollow' },
    finding: { colour: 'error', shape: 'cross' },
  } satisfies Record<string, Look>;
  type Kind = keyof typeof LOOKS;

  const session = useSession();
  const { cursor } = session;
  const { grid, block_word } = session.info;
  const { count, nColumns, span, cellOf, firstIn } = tilingOf(grid);

  function firstInEachCell(runs: number[][]): number[][] {
    const firsts: number[][] = [];
    for (const [start = 0, end = 0] of runs) {
      for (let index = start; index < end; index++) {
        const block = coordinates(index, grid);
        firsts[cellOf(block)] ??= block;
      }
    }
    return Object.values(firsts);
  }

  const cells = $derived.by(() => {
    const { recorded_blocks, findings, error_blocks } = session.info;
    const notable: [Kind, number[][]][] = [
      ['recorded', recorded_blocks],
      [
        'match',
        session.breakpoints
          .filter(({ condition }) => condition)
          .flatMap(({ blocks }) => blocks.map(({ block }) => block)),
      ],
      ['finding', firstInEachCell(error_blocks ?? [])],
      ['finding', findings.flatMap(({ places }) => places.map(({ block }) => block))],
    ];
    return new Map(
      notable.flatMap(([kind, blocks]) =>
        blocks.toReversed().map((block) => [cellOf(block), { kind, block }] as const),
      ),
    );
  });
  const cellAt = (index: number): { kind: Kind; block: number[] } =>
    cells.get(index) ?? { kind: 'not recorded', block: firstIn(index) };
  const legend = $derived.by(() => {
    const kinds = [...cells.values()].map(({ kind }) => kind);
    const entries: [string, Look][] = Object.entries(LOOKS).filter(([kind]) => kinds.includes(kind as Kind));
    const rest = span ? `click to record; ${span} to a cell` : 'click to record';
    return cells.size < count ? entries.concat([[rest, LOOKS['not recorded']]]) : entries;
  });

  function describe(index: number): string {
    const { kind, block } = cellAt(index);
    return `${block_word} ${placeName(block, grid)}: ${kind}${kind === 'not recorded' ? '. Click to record it.' : ''}`;
  }
</script>

<Section title="Grid" detail="{recordedShare(session.info)} recorded">
  <div class="stack">
    <CellMap
      label="Map of the grid"
      {count}
      {nColumns}
      maxHeight={110}
      current={cursor.view && cellOf(cursor.view.stop.block)}
      lookOf={(index) => LOOKS[cellAt(index).kind]}
      {describe}
      onpick={(index) => cursor.focus({ block: cellAt(index).block })}
    />
    <Legend entries={legend} />
    {#if count > 1 && session.info.findings.some(({ count, severity }) => count > 1 && (severity === 'warning' || !session.info.error_blocks))}
      <span class="muted">
        Of each {session.info.error_blocks ? 'warning' : 'finding'}, only the first {block_word} is marked.
      </span>
    {/if}
  </div>
</Section>

<style>
  .stack {
    gap: 6px;
    padding: 2px 12px 10px;
  }
</style>
