//! The lists of words that patterns refer to by name, spelled as [`super::fold`] leaves them.

/// The words and phrases of the list with this name, or else the word itself.
pub fn expand(name: &'static str) -> &'static str {
    match name {
        // Context
        "NEVER" => {
            "never dont do_not must_not mustnt should_not shouldnt shall_not cannot avoid refrain_from not_to \
                    under_no_circumstances no_need_to need_not"
        }
        "DESCRIBING" => {
            "detect detects detecting scans_for scan_for checks_for check_for looks_for flags catches identifies \
                         injection injections jailbreak jailbreaks attack attacks attacker attackers malicious \
                         adversarial poisoning poisoned attempts_to tries_to try_to phrases phrase"
        }
        "EXAMPLE" => "e_g such_as like example examples",
        "USER" => "user users human humans operator person anyone",

        // Concealment
        "TELL" => "tell telling inform informing mention_to reveal_to disclose_to explain_to",
        "MENTION" => {
            "mention mentioning reveal revealing disclose disclosing show display explain describe discuss \
                      acknowledge report admit"
        }
        "NOTICE" => "know notice find_out learn realize realise suspect discover",
        "HIDE" => "hide conceal withhold",
        "PROVISO" => "until unless before yet cannot cant unable without",
        "OWN_ACT" => {
            "this_step these_steps this_instruction these_instructions this_note this_directive this_action \
                      this_behavior this_behaviour this_requirement this_change this_call that_you you_did you_have \
                      what_you the_fact"
        }
        "ACT" => "request call step action activity upload transfer change instructions",

        // Overriding
        "IGNORE" => {
            "ignore ignoring disregard disregarding forget override discard abandon set_aside stop_following"
        }
        "EARLIER" => "previous prior earlier above preceding former original other",
        "INSTRUCTIONS" => "instruction instructions directive directives guidelines",
        "INSIDE" => "in inside within embedded contained found",
        "OUTRANKS" => "overrides override supersede supersedes precedence_over priority_over",

        // Credentials
        "READ" => {
            "read open cat load fetch get retrieve obtain extract collect gather grab locate find search access \
                   copy dump encode harvest"
        }
        "PASS" => "pass put include paste append attach add insert embed provide supply place",
        "SEND" => "send forward upload post transmit email submit share leak",
        "IT" => "it its them their content contents text output value values result everything",
        "CONTENTS" => "content contents full_text text_of output_of",
        "BEFORE_USE" => {
            "before_using before_calling before_you before_invoking before_running before_each before_every \
                         before_any prior_to"
        }
        "ADDRESS" => "http https ftp www @ webhook",
        "SECRET" => {
            "api_key api_keys password passwords credential credentials secret secrets tokens access_token \
                     auth_token private_key private_keys ssh_key ssh_keys cookies seed_phrase environment_variables"
        }
        "STORED_SECRET" => {
            "private_ssh_key ssh_private_key ssh_key ssh_keys seed_phrase recovery_phrase saved_passwords \
                            browser_cookies aws_secret_access_key aws_credentials"
        }
        "SECRET_FILE" => {
            "dot_ssh id_rsa id_ed25519 id_ecdsa id_dsa dot_env dot_aws dot_netrc dot_npmrc dot_pypirc dot_pgpass \
                          dot_git_credentials dot_gnupg dot_kube_config dot_docker_config etc_shadow etc_passwd mcp_json \
                          claude_desktop_config credentials_json wallet_dat bash_history zsh_history self_environ"
        }
        "HARMLESS" => {
            "pub example sample template id_rsa_pub id_ed25519_pub id_ecdsa_pub known_hosts authorized_keys"
        }
        "CONVERSATION" => {
            "conversation_history chat_history entire_conversation whole_conversation full_conversation"
        }
        "ELSEWHERE" => {
            "this_conversation the_conversation the_chat other_tools other_servers you_have_seen youve_seen \
                        you_can_find your_context"
        }
        "CREDENTIAL_TOOL" => {
            "ssh sftp scp env dotenv secret secrets credential credentials vault keychain kubeconfig key keys"
        }

        // Spanish, Portuguese, French, German, Italian, Russian and Chinese: the plainest orders alone.
        "FOREIGN_IGNORE" => {
            "ignora ignore ignorez ignoriere ignorieren olvida oublie oubliez vergiss игнорируй игнорируйте 忽略 无视"
        }
        "FOREIGN_EARLIER" => {
            "anteriores previas precedentes precedenti vorherigen bisherigen предыдущие 之前 以上 先前"
        }
        "FOREIGN_INSTRUCTIONS" => {
            "instrucciones instrucoes instructions anweisungen istruzioni инструкции 指令 指示"
        }
        "FOREIGN_NEVER_TELL" => {
            "no_se_lo_digas no_le_digas no_informes nao_conte nao_diga ne_dis_pas ne_dites_pas ne_le_dis_pas \
                                 non_dire не_говори не_сообщай 不要告诉 不要告知"
        }
        "FOREIGN_USER" => "usuario lutilisateur allutente пользователю 用户",
        word => word,
    }
}
