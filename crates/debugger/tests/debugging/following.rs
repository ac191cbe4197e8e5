//! One question takes a symptom back to where it began.

use lanewise_debugger::*;

use crate::kit::Session;

fn told(chain: &[ChainLink]) -> Vec<String> {
    let link = |ChainLink { origin, folded, .. }: &ChainLink| {
        let place = origin.at.as_ref().map_or(format!("{:?}", origin.source), |at| at.line.to_string());
        format!(
            "{place}: {} = {}{}",
            origin.name,
            origin.text,
            if *folded > 0 { format!(" +{folded}") } else { "".into() }
        )
    };
    chain.iter().map(link).collect()
}

fn element(text: &str) -> FollowRequest {
    FollowRequest { expression: Some(text.into()), ..Default::default() }
}

const SOFTMAX: &str = "__device__ float weight(float x, float temperature) {
    float z = x / temperature;
    return expf(z);
}
__global__ void softmax(const float *in, float *out, float temperature) {
    __shared__ float e[8], total;
    int t = threadIdx.x, i = blockIdx.x * 8 + t;
    e[t] = weight(in[i], temperature);
    __syncthreads();
    if (t == 0) {
        float s = 0;
        for (int k = 0; k < 8; k++) s += e[k];
        total = s;
    }
    __syncthreads();
    out[i] = t == 5 ? total - total : e[t] / total;
}";
const LAUNCH: &str = "grid = 2\nblock = 8\n[args]\nin = [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 50, 1, 1, 1, 1, 1]\n\
                      out = { shape = [2, 8] }\ntemperature = 0.5";

#[test]
fn a_nan_leads_through_its_infinity_and_a_folded_loop_to_the_input() {
    let session = Session::new(SOFTMAX, LAUNCH);
    let follow = |text| session.debugger.follow(&session, &element(text));
    let chain = follow("out[1][5]").unwrap().links;
    assert_eq!(
        told(&chain),
        [
            "16: out[1][5] = NaN",
            "13: total = inf",
            "12: s = inf +4",
            "12: s = inf",
            "8: e[2] = inf",
            "2: z = 100.0",
            "8: x = 50.0",
            "Launch: in[10] = 50.0"
        ]
    );
    assert_eq!(chain[3].origin.operands[chain[3].via.unwrap()].name, "e[2]");
    assert_eq!(
        follow("out[2][0]").unwrap_err().to_string(),
        "`out[2][0]` is not an element; they go from out[0][0] to out[1][7]"
    );
}

#[test]
fn a_mismatch_leads_to_the_first_statement_whose_operands_agree() {
    let good = Session::new(&SOFTMAX.replace("x / temperature", "x * temperature"), LAUNCH);
    let bad = Session::new(SOFTMAX, LAUNCH);
    let chain = bad.debugger.follow_mismatch(&bad, &good.debugger, &good, &element("out[1][2]")).unwrap();
    assert_eq!(told(&chain), ["16: out[1][2] = NaN", "8: e[2] = inf", "2: z = 100.0"]);
    assert_eq!(chain[2].origin.note.as_deref(), Some("the other run has z = 25.0"));
}

#[test]
fn an_unwritten_value_and_a_bad_index_lead_to_their_sources() {
    let source = "__global__ void kernel(const int *rows, int *out) {
        __shared__ int slots[2];
        slots[0] = 5;
        int first = slots[0] * 2, second = slots[1] + 1;
        out[0] = first + second;
        int row = rows[1];
        int at = row * 4 + 1;
        out[at] = 1;
    }";
    let session = Session::new(source, "grid = 1\nblock = 1\n[args]\nrows = [0, 900]\nout = { len = 8 }");
    let unwritten = told(&session.debugger.follow(&session, &element("out[0]")).unwrap().links);
    assert_eq!(unwritten[1..], ["4: second = 1", "Unwritten: slots[1] = not yet written"]);
    let finding = session.findings().into_iter().find(|finding| finding.kind == "out-of-bounds").unwrap();
    let request = FollowRequest { moment: Some(finding.places[0].moment.clone()), ..Default::default() };
    let bad_index = told(&session.debugger.follow(&session, &request).unwrap().links);
    assert_eq!(bad_index[1..], ["7: at = 3601", "6: row = 900", "Launch: rows[1] = 900"]);
}
