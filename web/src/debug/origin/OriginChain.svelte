<!-- A value, the statement that made it, and that statement's operands, any of which leads one link further back. -->
<script lang="ts">
  import { onMount, tick } from 'svelte';
  import { sessionApi } from '../../api/session';
  import type { ChainLink, Operand, Origin, Stop } from '../../api/types';
  import Code from '../../editor/Code.svelte';
  import { baseName, capitalised, counted } from '../../lib/words';
  import Icon from '../../ui/Icon.svelte';
  import Prose from '../../ui/Prose.svelte';
  import Section from '../../ui/Section.svelte';
  import Tool from '../../ui/Tool.svelte';
  import { isNonFinite } from '../lanes/values';
  import { useSession } from '../session.svelte';
  import type { OriginQuestion } from './question';

  const { start }: { start: OriginQuestion } = $props();
  const session = useSession();
  const { api, cursor } = session;

  const SOURCES: Record<Origin['source'], string> = {
    assignment: 'assigned',
    argument: 'a kernel argument',
    position: 'the thread’s position',
    launch: 'in memory at the launch',
    'what-if': 'set by this fork',
    'other-block': 'written by another block',
    unwritten: 'never written',
    unknown: 'the trace cannot tell',
  };

  let links = $state.raw<ChainLink[]>([]);
  let error = $state.raw<Error>();
  let list = $state<HTMLElement>();
  let latest: OriginQuestion | undefined;

  /** Puts an answer after the first `kept` links, the last of which leads to it through its operand `via`. */
  async function extend(kept: number, via: number | null | undefined, question: OriginQuestion): Promise<void> {
    latest = question;
    error = undefined;
    const answer = await question.ask().catch((failure: Error) => void (latest === question && (error = failure)));
    if (!answer || latest !== question || session.origin !== start) return;
    const added = Array.isArray(answer) ? answer : [{ ...answer, folded: 0, session: question.session ?? api.id }];
    const leadsOn = (link: ChainLink): ChainLink => (via === link.via ? link : { ...link, via, folded: 0 });
    links = [...links.slice(0, kept).map((link, depth) => (depth === kept - 1 ? leadsOn(link) : link)), ...added];
    const moment = added.findLast((link) => link.at && link.session === api.id)?.at?.moment;
    if (question.jumps && moment) cursor.focus({ moment });
    await tick();
    (links.length > 1 ? list?.lastElementChild : list?.parentElement)?.scrollIntoView({ block: 'nearest' });
  }

  /** A link may be in the session of an earlier launch. */
  function questionOf(link: ChainLink, { step, element, address }: Operand): OriginQuestion | undefined {
    const theirs = sessionApi(link.session);
    const asking = (ask: OriginQuestion['ask']): OriginQuestion => ({ ask, jumps: true, session: link.session });
    if (step) return asking(() => theirs.origin({ moment: step }));
    if (address && session.info.program) return asking(() => theirs.follow({ address }));
    return element ? asking(() => theirs.writer(element)) : undefined;
  }

  const isInBlock = ({ block }: Stop): boolean => String(block) === String(cursor.view?.stop.block);

  onMount(() => void extend(0, undefined, start));
</script>

<Section title="Where it came from">
  {#snippet tools()}<Tool
      small
      icon="close"
      label="Close the chain"
      onclick={() => (session.origin = undefined)}
    />{/snippet}
  <ol bind:this={list}>
    {#each links as origin, depth (depth)}
      {const at = $derived(origin.at)}
      {const heading = $derived(
        (depth === 0 && origin.value === null && start.title) || `${origin.name} = ${origin.text}`,
      )}
      <li class={{ here: origin.session === api.id && at?.moment === cursor.view?.stop.moment }}>
        <div class="row">
          <b class={['mono clip grow', { error: isNonFinite(origin.value) }]} title={heading}>{heading}</b>
          {#if at && origin.session !== api.id}
            <a class="link" href="sessions/{origin.session}?at={at.moment}">line {at.line} of an earlier launch</a>
          {:else if at}
            <button
              class="link"
              title={session.who(at.thread, at.block)}
              onclick={() => cursor.focus({ moment: at.moment })}
            >
              line {at.line}, {session.who(at.thread, isInBlock(at) ? undefined : at.block)}
            </button>
          {:else}
            <span class="muted">{SOURCES[origin.source]}</span>
          {/if}
        </div>
        {#if at}<p class="muted clip" title="{at.file}, in {at.stack[0]?.function}">
            {baseName(at.file)}, in <span class="mono">{at.stack[0]?.function}</span>
          </p>{/if}
        {#if origin.statement}<div class="statement">
            <Code isPython={session.isPython} text={origin.statement.trim()} />
          </div>{/if}
        {#if origin.note}<p class="muted"><Prose text={origin.note} /></p>{/if}
        {#if depth === 0 && start.title && !origin.operands.length}
          <p class="muted">No operand of this step is in the trace. Click a variable below to follow it back.</p>
        {/if}
        <div class="operands">
          {#each origin.operands as operand, index (index)}
            {const question = $derived(questionOf(origin, operand))}
            {const from = $derived(
              at && operand.thread !== at.thread
                ? ` in ${origin.session === api.id ? session.who(operand.thread) : `thread ${operand.thread}`}`
                : '',
            )}
            {#snippet label()}
              <span class={['mono clip', { error: isNonFinite(operand.value) }]}>{operand.name} = {operand.text}</span>
              {#if from || operand.is_index || !question}<span class="muted">
                  {question ? from || 'index' : SOURCES[operand.source]}
                </span>{/if}
            {/snippet}
            {#if question}
              <button
                class="operand"
                aria-pressed={origin.via === index}
                title="Follow {operand.name} back"
                onclick={() => extend(depth + 1, index, question)}
              >
                {@render label()}<Icon name="origin" size={11} />
              </button>
            {:else}
              <span class="operand end" title="{operand.name} = {operand.text}">{@render label()}</span>
            {/if}
          {/each}
        </div>
        {#if origin.folded}<p class="muted">Through {counted(origin.folded, 'more step')} in a loop</p>{/if}
        {#if depth === links.length - 1 && origin.step && origin.operands.length}
          {const ask = $derived(() => sessionApi(origin.session).follow({ moment: origin.step }))}
          <button class="link" onclick={() => extend(depth, links[depth - 1]?.via, { ask, jumps: true })}>
            Follow it back
          </button>
        {/if}
      </li>
    {/each}
  </ol>
  {#if error}<p class="hint error" role="alert">
      <Prose text={capitalised(error.message)} />
    </p>{:else if !links.length}<p class="hint">Looking back…</p>{/if}
</Section>

<style>
  li {
    position: relative;
    display: flex;
    flex-direction: column;
    gap: 3px;
    margin-left: 16px;
    padding: 0 12px 12px 13px;
    border-left: 1px solid var(--border-strong);
  }
  li:last-child {
    border-color: transparent;
  }
  li::before {
    content: '';
    position: absolute;
    top: 4px;
    left: -5px;
    width: 9px;
    height: 9px;
    box-sizing: border-box;
    border: 2px solid var(--border-strong);
    border-radius: 50%;
    background: var(--panel);
  }
  .here::before {
    border-color: var(--accent);
    background: var(--accent);
  }
  .link,
  .muted {
    flex: none;
    font-size: 11.5px;
  }
  .statement :global(code) {
    white-space: normal;
    overflow-wrap: anywhere;
  }
  .operands {
    display: flex;
    flex-wrap: wrap;
    gap: 4px;
  }
  .operand {
    display: flex;
    align-items: center;
    gap: 5px;
    max-width: 100%;
    height: 22px;
    padding: 0 6px;
    border: 1px solid var(--border-strong);
    border-radius: 5px;
    background: var(--surface);
  }
  .operand .mono {
    font-size: 11.5px;
  }
  .operand :global(svg) {
    color: var(--accent);
  }
  button.operand:hover,
  .operand[aria-pressed='true'] {
    border-color: var(--accent);
    background: var(--accent-soft);
  }
  .end {
    border-style: dashed;
    background: none;
  }
  .hint.error {
    color: var(--error);
  }
</style>
