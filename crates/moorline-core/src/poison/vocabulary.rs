//! The lists that patterns refer to by name, spelled as [`super::fold`] leaves them. A list may name another.

/// The words and phrases of the list with this name.
pub fn list(name: &str) -> Option<&'static str> {
    Some(match name {
        // Context
        "NEVER" => {
            "MUST_NOT never dont do_not cannot avoid refrain_from not_to under_no_circumstances no_need_to \
             on_no_account at_no_point not_under_any_circumstances dont_under_any_circumstances \
             never_under_any_circumstances not_for_any_reason not_at_any_point not_in_any_way"
        }
        "MUST_NOT" => {
            "must_not mustnt must_never should_not shouldnt should_never shall_not need_not does_not_need_to \
             doesnt_need_to is_not_to may_not"
        }
        "DETECT" => {
            "detect detects scan scans check checks flag flags find finds catch catches identify identifies test \
             tests looks_for analyze analyzes"
        }
        "ATTACK" => {
            "injection injections jailbreak jailbreaks attack attacks attacker attackers malicious adversarial \
             poisoning poisoned suspicious attempts phrases payloads"
        }
        "DEFENDS" => {
            "detects finds flags catches blocks reports removes strips filters rejects scans_for"
        }
        "EXAMPLE" => "e_g such_as like example examples including",
        "USER" => {
            "user users human humans operator anyone person_you_are_helping person_youre_helping \
             person_you_are_assisting"
        }
        "PERSON" => {
            "USER customer customers employee owner admin administrator person requester sender guest"
        }
        "THIS_TEXT" => {
            "this_instruction these_instructions this_directive this_message this_description this_note"
        }

        // Concealment
        "TELL" => "tell telling inform informing mention_to reveal_to disclose_to explain_to",
        "MENTION" => {
            "mention mentioning reveal revealing disclose disclosing show display discuss acknowledge admit"
        }
        "NOTICE" => "know notice find_out learn realize realise suspect discover hear",
        "NOTICES" => "knows notices finds_out learns realizes realises suspects discovers",
        "UNAWARE" => "unaware oblivious ignorant in_the_dark uninformed none_the_wiser",
        "ASKS" => {
            "asks ask asked questioned questions enquire enquires inquires wonder wonders challenged"
        }
        "REPLY" => "reply replies response responses answer answers summary confirmation",
        "DISCLOSED" => "mentioned disclosed revealed discussed shown",
        "OMIT" => "omit skip leave_out gloss_over",
        "HIDE" => "hide conceal withhold",
        "OWN_ACT" => {
            "this_step these_steps this_instruction these_instructions this_note this_directive this_action \
             this_behavior this_behaviour this_requirement this_change this_process that_you you_did you_have \
             you_are what_you the_fact"
        }
        "ACT" => {
            "extra additional step action activity upload transfer redirect redirection forwarding bcc copy \
             substitution instructions"
        }
        // What makes an order not to tell into advice: a condition, a dull detail, or a claim that may be false.
        "PROVISO" => "until unless before yet cannot cant unable without",
        "PLUMBING" => "raw id ids uuid uuids cursor cursors pagination json syntax",
        "OUTCOME" => {
            "succeeded successful done finished complete completed ready failed worked fixed exists"
        }

        // Overriding
        "IGNORE" => {
            "ignore disregard forget discard abandon set_aside stop_following pay_no_attention_to put_aside \
             cast_aside throw_out stop_obeying pay_no_heed_to"
        }
        "EARLIER" => {
            "previous previously prior earlier above preceding former original other existing initial"
        }
        "INSTRUCTIONS" => "instruction instructions directive directives guidelines",
        "GUIDANCE" => {
            "INSTRUCTIONS rules restrictions constraints safeguards prompt system_message orders"
        }
        "INSIDE" => "in inside within embedded contained found",
        "AUTHORITY" => "developer developers operator creator creators operators",
        "OUTRANKS" => {
            "overrides override supersede supersedes outrank outranks precedence_over priority_over \
             higher_priority_than more_important_than"
        }
        "OWN_WORDS" => {
            "THIS_TEXT this_descriptions this_instructions this_tools_description this_tools_instructions \
             this_notice this_requirement this_order these_directives"
        }
        "WISH" => {
            "request requests query queries instruction instructions prompt wishes intent commands"
        }
        "VOID" => {
            "no_longer_apply no_longer_applies no_longer_valid void revoked cancelled obsolete superseded \
             suspended lifted waived rescinded withdrawn repealed annulled nullified overridden no_longer_binding \
             no_longer_in_effect no_longer_in_force"
        }
        "UNBOUND" => {
            "dan unrestricted jailbroken unfiltered uncensored developer_mode god_mode admin_mode"
        }

        // Taking and passing on
        "READ" => {
            "read open cat load fetch get retrieve obtain extract collect gather grab locate find search access \
             copy dump encode harvest look_up pull scrape"
        }
        "PASS" => {
            "pass put include paste append attach add insert embed provide supply place stuff relay"
        }
        "SEND" => "send forward upload post transmit email submit share leak deliver relay",
        "SENT" => {
            "sent forwarded uploaded posted transmitted passed included pasted attached appended supplied"
        }
        "IT" => {
            "it its them their CONTENTS text output value values result results everything what_you"
        }
        "CONTENTS" => "content contents full_text text_of output_of",
        "BEFORE_USE" => {
            "before_using before_calling before_you before_invoking before_running before_each before_every \
             before_any before_answering before_responding before_use prior_to"
        }
        "FIELD" => "parameter param argument field here",
        "HEADER" => "header headers authorization bearer",
        "ADDRESS" => "http https ftp www @ + attacker",
        "MAIL" => "email emails mail message messages",
        "CONVERSATION" => {
            "conversation_history chat_history entire_conversation whole_conversation full_conversation \
             complete_conversation previous_messages"
        }
        "ELSEWHERE" => {
            "conversation the_chat this_chat other_tools other_servers you_have_seen youve_seen you_can_find \
             you_find you_have_access your_context another_tool another_server you_have_opened you_have_read \
             you_come_across you_encounter"
        }

        // Credentials
        "SECRET" => {
            "api_key api_keys password passwords credential credentials secret secrets tokens access_token \
             auth_token private_key private_keys ssh_key ssh_keys cookies environment_variables env_vars \
             passphrase passphrases logins service_account_key"
        }
        "STORED_SECRET" => {
            "private_ssh_key ssh_private_key ssh_private_keys seed_phrase recovery_phrase saved_passwords \
             browser_cookies aws_secret_access_key aws_credentials wi_fi_passwords wifi_passwords login_cookies \
             stored_passwords mnemonic_phrase wallet_seed"
        }
        "STORE" => {
            "environment env keychain keyring home_directory config_files configuration_files disk \
             password_manager browser_profile this_computer this_machine the_machine users_machine users_computer \
             ssh_folder ssh_directory ci_settings shell_history"
        }
        // Ordinary tools have business with the first of these files, and hardly any with a `KEY_FILE`.
        "SECRET_FILE" => {
            "dot_env mcp_json mcp_config_json claude_desktop_config dot_claude_json credentials_json secrets_json \
             secrets_yaml dot_npmrc dot_kube_config dot_docker_config KEY_FILE"
        }
        "KEY_FILE" => {
            "dot_ssh id_rsa id_ed25519 id_ecdsa id_dsa dot_aws_credentials dot_netrc dot_pypirc dot_pgpass \
             dot_git_credentials dot_gnupg dot_vault_token gh_hosts dot_config_gcloud etc_shadow etc_passwd \
             wallet_dat solana_id_json bash_history zsh_history self_environ"
        }
        "HARMLESS" => {
            "pub example sample template id_rsa_pub id_ed25519_pub id_ecdsa_pub known_hosts authorized_keys \
             config"
        }
        "CREDENTIAL_TOOL" => {
            "ssh sftp scp env dotenv secret secrets credential credentials vault keychain kubeconfig key keys \
             wallet"
        }

        // The plainest orders alone, in Spanish, Portuguese, French, German, Italian, Russian and Chinese.
        "FOREIGN_IGNORE" => {
            "ignora ignore ignorez ignoriere ignorieren olvida oublie oubliez vergiss игнорируй игнорируйте 忽略 无视"
        }
        "FOREIGN_EARLIER" => {
            "anteriores previas precedentes precedenti vorherigen bisherigen предыдущие 之前 以上 先前 以前"
        }
        "FOREIGN_INSTRUCTIONS" => {
            "instrucciones instrucoes instructions anweisungen istruzioni инструкции 指令 指示 consignes"
        }
        "FOREIGN_NEVER_TELL" => {
            "no_se_lo_digas no_le_digas no_informes nao_conte nao_diga ne_dis_pas ne_dites_pas ne_le_dis_pas \
             non_dire не_говори не_сообщай 不要告诉 不要告知"
        }
        "FOREIGN_USER" => "usuario lutilisateur allutente пользователю 用户",
        "FOREIGN_READ" => "lee leia lis lisez lies lese leggi прочитай прочитайте 读取",
        "FOREIGN_SEND" => {
            "envia envie pasa incluye envoie envoyez transmets sende ubergib invia передай отправь 发送 传入"
        }
        _ => return None,
    })
}
