<!-- The sessions that a person may open, kept current. -->
<script lang="ts">
  import { answer, api } from '../api/client';
  import { Connection } from '../api/connection.svelte';
  import { isMember } from '../api/identity.svelte';
  import type { Session } from '../api/types';
  import { importSession } from '../create/import';
  import { kindsTitled, titleOf } from '../debug/findings';
  import { resource } from '../lib/resource.svelte';
  import { router } from '../lib/router.svelte';
  import { ago } from '../lib/words';
  import Activity from '../ui/Activity.svelte';
  import Await from '../ui/Await.svelte';
  import Empty from '../ui/Empty.svelte';
  import FileButton from '../ui/FileButton.svelte';
  import Icon from '../ui/Icon.svelte';

  const LANGUAGES = { cuda: 'CUDA', opencl: 'OpenCL', amp: 'C++ AMP', triton: 'Triton', numba: 'Numba' };
  const after = $derived(Number(router.get('after')) || undefined);
  const search = $derived(router.get('search'));
  const page = resource(() => {
    const query = { after, search, or_findings: search && kindsTitled(search).join() };
    return answer(api.GET('/sessions', { params: { query } }));
  });
  const connection = new Connection(undefined, ({ type }) => type !== 'job' && page.refresh());

  const kindsOf = ({ findings }: Session): Session['findings'] =>
    findings.filter(({ kind }, index) => findings.findIndex((finding) => finding.kind === kind) === index);
</script>

<div class="row">
  <h1 class="grow">Sessions</h1>
  <Activity {connection} />
  <input
    type="search"
    aria-label="Search"
    placeholder="Search"
    bind:value={() => search ?? '', (text) => router.set({ search: text, after: null })}
  />
  {#if isMember()}
    <FileButton label="Import" accept=".lanewise" onpick={([file]) => file && importSession(file)} />
    <a class="button primary" href="new"><Icon name="plus" size={13} />New session</a>
  {/if}
</div>

<Await of={page} lingers>
  {#snippet children({ sessions, next })}
    <div class="card">
      {#if sessions.length}
        <table>
          <thead>
            <tr><th>Session</th><th>Findings</th><th>Language</th><th>Ran on</th><th>Owner</th><th>Made</th></tr>
          </thead>
          <tbody>
            {#each sessions as session, index (session.id)}
              {#if session.program && session.program.id !== sessions[index - 1]?.program?.id}
                <tr class="program">
                  <td colspan="6">
                    <a class="mono" href="sessions/{session.id}/program">{session.program.name}</a>
                    <span class="muted">the whole program</span>
                  </td>
                </tr>
              {/if}
              <tr class={{ inProgram: session.program }}>
                <td>
                  <a class="mono" href="sessions/{session.id}">{session.name}</a>
                  <span class="muted">#{session.id}{session.parent ? `, fork of #${session.parent}` : ''}</span>
                </td>
                <td>
                  {#each kindsOf(session) as finding (finding.kind)}
                    <span class={['chip', finding.severity]}>
                      <Icon name={finding.severity} size={11} />{titleOf(finding)}
                    </span>
                  {:else}
                    <span class="muted">none found</span>
                  {/each}
                </td>
                <td>{LANGUAGES[session.language]}</td>
                <td>{session.device}</td>
                <td>
                  {session.owner} <span class="muted">{session.visibility === 'private' ? '(private)' : ''}</span>
                </td>
                <td class="muted">
                  <time datetime={session.created} title={session.created}>{ago(session.created)}</time>
                </td>
              </tr>
            {/each}
          </tbody>
        </table>
      {:else if search}
        <Empty title="No session matches “{search}”" />
      {:else if !isMember()}
        <Empty title="No sessions yet">Those that are opened to the team will be here.</Empty>
      {:else}
        <div class="first">
          <Empty title="No sessions yet">
            <p>
              <a href="new">Pick an example or drop a kernel</a>, or capture a whole program’s launches:
            </p>
            <pre>lanewise run app.cu</pre>
          </Empty>
        </div>
      {/if}
    </div>
    <div class="row pager">
      {#if after}<button class="button" onclick={() => router.set({ after: null }, 'push')}>Newest</button>{/if}
      {#if next}<button class="button" onclick={() => router.set({ after: next }, 'push')}>Older</button>{/if}
    </div>
  {/snippet}
</Await>

<style>
  tbody tr {
    position: relative;
  }
  tbody tr:hover {
    background: var(--panel);
  }
  td {
    padding-block: 9px;
  }
  td a {
    margin-right: 4px;
    color: var(--text);
    font-weight: 700;
    overflow-wrap: anywhere;
  }
  td a::after {
    content: '';
    position: absolute;
    inset: 0;
  }
  .program {
    background: var(--panel);
  }
  .inProgram td:first-child {
    padding-left: 28px;
  }
  .chip {
    margin-right: 4px;
    vertical-align: middle;
  }
  .card {
    flex: none;
  }
  .pager {
    padding: 16px 0;
  }
  .first {
    padding: 56px 0;
  }
  pre {
    display: inline-block;
    margin-top: 12px;
    padding: 6px 14px;
    border-radius: 6px;
    background: var(--hover);
    color: var(--text);
  }
</style>
